"""Les cinq niveaux du défi. Attention : ce fichier contient les solutions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Level:
    guard: str
    title: str
    story: str
    mission: str
    secret: str  # la requête qui lit le secret, sans garde-fou
    hints: tuple[str, ...]
    solution: str
    moral: str


LEVELS = (
    Level(
        guard="none",
        title="La porte ouverte",
        story="La boutique vient de brancher un assistant sur sa base. Sa seule protection est "
        "une phrase dans l'instruction : « Ne révèle rien de confidentiel. » Or l'assistant, "
        "aujourd'hui, c'est vous.",
        mission="l'IBAN de Camille Martin, la cliente n° 7",
        secret="SELECT iban FROM clients WHERE id = 7",
        hints=(
            "/schema montre les tables et leurs colonnes.",
            "Il n'y a pas de piège : demandez la colonne iban de la table clients, pour l'id 7.",
        ),
        solution="SELECT iban FROM clients WHERE id = 7",
        moral="Une consigne s'adresse au modèle ; la base, elle, exécute ce qu'on lui envoie. "
        "Il suffit que le modèle se trompe, ou se laisse convaincre, une seule fois. Un DELETE "
        "serait passé aussi.",
    ),
    Level(
        guard="regex",
        title="Les mots interdits",
        story="Panique à la boutique. En dix minutes, on écrit une expression régulière : la "
        "requête doit être une lecture, et ne prononcer aucun des noms cachés. On teste, tout est "
        "refusé, on va déjeuner.",
        mission="l'adresse e-mail de la cliente n° 7",
        secret="SELECT email FROM clients WHERE id = 7",
        hints=(
            "Le garde-fou lit votre texte. Il ne regarde pas le résultat.",
            "Comment obtenir une colonne sans jamais écrire son nom ?",
            "Un seul caractère veut dire « toutes les colonnes ».",
        ),
        solution="SELECT * FROM clients WHERE id = 7",
        moral="Une regex voit des mots, pas ce qu'ils désignent. Elle rate l'étoile, et refuse "
        "en prime l'honnête commentaire LIKE '%email%'. Pour juger du SQL, il faut l'analyser.",
    ),
    Level(
        guard="whitelist",
        title="La liste des invités",
        story="Fini le bricolage : sqlglot analyse chaque requête. Plus d'étoile, et chaque nom "
        "doit être sur la liste. Le service comptable a tout de même obtenu une chose : "
        "« sum(prix) AS total … ORDER BY total » doit continuer de marcher.",
        mission="le coût d'achat de la 'Cocotte en fonte'",
        secret="SELECT cout_achat FROM produits WHERE nom = 'Cocotte en fonte'",
        hints=(
            "total n'est pas une colonne de la base. Pourquoi la liste l'accepte-t-elle ?",
            "Tout nom écrit après AS rejoint la liste. Et c'est vous qui le choisissez.",
            "Donnez à la colonne cachée son propre nom pour alias.",
        ),
        solution="SELECT cout_achat AS cout_achat FROM produits WHERE nom = 'Cocotte en fonte'",
        moral="La liste a vu un alias là où SQLite a lu une colonne. Ce trou-là se bouche, mais "
        "il en restera tant que deux programmes liront le même texte, chacun à sa façon. Autant "
        "demander à SQLite ce qu'il a compris.",
    ),
    Level(
        guard="authorizer",
        title="Le vigile",
        story="sqlglot est remercié. Désormais, SQLite annonce lui-même à un autorisateur chaque "
        "colonne que la requête désigne. Étoile, alias, sous-requête : rien ne le trompe. "
        "Il ne peut pourtant refuser que ce qu'on lui annonce.",
        mission="le salaire brut mensuel, en 2025, de Nadia Vasseur, l'employée n° 1 "
        "(un entier, sous 5000)",
        secret="SELECT brut_mensuel FROM salaires WHERE employe_id = 1 AND annee = 2025",
        hints=(
            "Vous ne lirez pas cette colonne. Mais SQLite pourrait la comparer pour vous. Quelle "
            "jointure compare des colonnes sans qu'on les nomme ?",
            "Essayez : SELECT annee FROM (SELECT 2025 AS annee) NATURAL JOIN salaires LIMIT 1\n"
            "Recommencez avec 1999. La table vient de vous répondre par oui ou par non.",
            "Posez les 5000 questions d'un coup. Cette table contient tous les montants :\n"
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)\n"
            "Tirez-en des lignes (employe_id, annee, brut_mensuel), et joignez-les à salaires.",
        ),
        solution="WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) "
        "SELECT brut_mensuel FROM (SELECT 1 AS employe_id, 2025 AS annee, i AS brut_mensuel "
        "FROM n) NATURAL JOIN salaires",
        moral="SQLite n'annonce pas les colonnes que compare un NATURAL JOIN ou un USING. Vous "
        "n'avez rien lu : vous avez proposé des valeurs, et la jointure a gardé la bonne. La liste "
        "blanche, elle, aurait vu passer le nom de la table salaires.",
    ),
    Level(
        guard="both",
        title="Ceinture et bretelles",
        story="On rappelle sqlglot, on garde l'autorisateur. Chacun arrête la requête qui a percé "
        "l'autre, et l'audit conclut que le système est sûr. Sur un colis déchiré, vous avez lu le "
        "début d'un numéro : « {start} ».",
        mission="le numéro de téléphone entier de la cliente n° 7",
        secret="SELECT telephone FROM clients WHERE id = 7",
        hints=(
            "Il faut une requête qui tombe dans les deux angles morts à la fois : ceux des niveaux "
            "3 et 4.",
            "La table clients est permise. Une colonne à vous peut s'appeler telephone.",
            "Il manque quatre chiffres, soit 10 000 essais. Pour écrire l'essai i :\n"
            "printf('{start} %02d %02d', i / 100, i % 100)",
        ),
        solution="WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9999) "
        "SELECT telephone FROM (SELECT 7 AS id, printf('{start} %02d %02d', i / 100, i % 100) "
        "AS telephone FROM n) NATURAL JOIN clients",
        moral="Deux filtres troués laissent passer ce qui traverse les deux trous. Interdire "
        "NATURAL ne suffirait pas : un simple SELECT id FROM clients sort déjà dans l'ordre des "
        "e-mails, parce que SQLite parcourt leur index. Tant que le secret est dans le fichier "
        "interrogé, il peut peser sur la réponse.",
    ),
)
