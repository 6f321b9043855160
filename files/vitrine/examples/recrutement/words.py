"""Le vocabulaire de l'anonymiseur. Les mots sont au masculin : `gender.py` en déduit le féminin."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Les noms de personnes. Ceux qui finissent par -e servent aux deux genres : seul l'article change.
PEOPLE = _words("""
    acheteur adhérent adjoint agent alternant analyste animateur apprenti architecte artisan
    assistant attaché auditeur auteur avocat bachelier bénévole berger boucher boulanger cadre
    caissier candidat capitaine champion chargé charpentier chef chercheur citoyen collaborateur
    collègue commerçant commercial comptable conseiller consultant contractuel contrôleur
    correspondant cuisinier débutant délégué développeur dirigeant docteur doctorant élève employé
    enseignant entraîneur entrepreneur étudiant expert fermier financier gérant gestionnaire
    infirmier ingénieur intervenant jardinier joueur juriste lauréat manager marchand médecin membre
    meunier militant officier ouvrier pâtissier patron pompier président professeur professionnel
    référent remplaçant représentant responsable salarié secrétaire skieur spécialiste stagiaire
    superviseur surveillant trésorier vendeur
""")

# Les adjectifs et les participes qu'une personne emploie pour se décrire.
QUALITIES = _words("""
    accueilli actif admis adroit amateur ancien appliqué assidu attentif bienveillant bon certain
    chaleureux clair compétent concret confiant connu constant convaincu courageux créatif désireux
    devenu diligent direct discret élu endurant entreprenant exigeant fier fort franc futur généreux
    gentil grand habitué heureux impliqué indépendant inscrit intéressé intuitif inventif investi
    issu loyal matinal meilleur natif nouveau objectif opérationnel ouvert patient performant
    persévérant persuasif petit polyvalent ponctuel positif précis premier prêt principal
    proactif productif promu prudent réactif reconnu reçu réfléchi respectueux retenu rigoureux
    scrupuleux seul soigneux souriant sportif sûr talentueux venu vif vigilant
""")

# Les féminins qu'aucune règle ne donne.
IRREGULAR = {
    "ambassadrice": "ambassadeur",
    "cheffe": "chef",
    "doctoresse": "docteur",
    "elle": "il",
    "franche": "franc",
    "gentille": "gentil",
    "hôtesse": "hôte",
    "madame": "monsieur",
    "mademoiselle": "monsieur",
    "nouvelle": "nouveau",
}

# Des mots qui ont une terminaison féminine sans décrire personne.
THINGS = _words("""
    allée année antenne apogée armée arrivée assemblée calculatrice chaussée cicatrice crée donnée
    durée échappée entrée épée fée fusée idée journée levée lycée marée matinée matrice mêlée montée
    musée pensée perceuse plongée poignée portée randonnée remontée rentrée soirée tondeuse
    tournée traversée trophée vallée vienne
""")

STATUSES = _words("""
    célibataire divorcé divorcée marié mariée pacsé pacsée séparé séparée veuf veuve
""")
PARTICLES = _words("al ait ben d da de del des di dos du el l la le les n o van von")

# Des noms et des prénoms qui sont aussi des mots.
ORDINARY = (
    PEOPLE
    | QUALITIES
    | _words("""
    ange aurore avril blanc blanche brun capucine chevalier constance fontaine france jardin
    marine maçon mercier moulin noir olivier page pierre potier prudence roche rose roux victoire
    violette
""")
)
