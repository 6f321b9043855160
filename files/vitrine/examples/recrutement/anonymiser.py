"""Retirer l'identité d'un texte libre, à partir des champs du dossier.

L'anonymiseur ne connaît que des règles du français : il ne sait rien de la façon dont les CV ont
été écrits. Le manuel dit ce qui lui échappe.
"""

import re
import unicodedata
from collections.abc import Collection
from functools import cache, partial

from vitrine.examples.recrutement import TODAY, Identity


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
ORDINARY = _words("""
    ange aurore avril blanc blanche brun capucine chevalier constance fontaine france jardin
    marine maçon mercier moulin noir olivier page pierre potier prudence roche rose roux victoire
    violette
""").union(PEOPLE, QUALITIES)

# Du masculin au féminin, pour les mots des listes. À défaut, on ajoute un -e.
_FEMININE = [
    ("eur", ["euse", "eure", "rice"]),
    ("eux", ["euse"]),
    ("er", ["ère"]),
    ("if", ["ive"]),
    ("el", ["elle"]),
    ("ien", ["ienne"]),
    ("yen", ["yenne"]),
    ("on", ["onne"]),
    ("ret", ["rète"]),
    ("e", []),
]
# Du féminin au masculin, pour tous les autres mots : ces terminaisons trompent rarement.
_MASCULINE = [("trice", "teur"), ("ieuse", "ieux"), ("euse", "eur"), ("ienne", "ien"), ("ée", "é")]
_ARTICLES = {"une": "un", "la": "le", "cette": "ce", "cet": "ce"}
_FEMININE_GROUP = re.compile(r"(?i)\b(une|la|cette|ma|sa) (?:\w+ )?$")
_CONTRACTIONS = {"de le": "du", "à le": "au"}

_GAP = r"[ \xa0'’-]+"
_TITLE = r"(?:m\.|mr\.?|mme\.?|mlle\.?|monsieur|madame|mademoiselle)\s+"
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n•–-])\s*$")
# « Boulanger pendant deux ans » est un métier ; « Boulanger a dirigé… », une personne.
_COMPLEMENT = re.compile(r",? (?:(?:à|au|chez|dans|de|depuis|des|du|en|pendant)\b|d['’]|\(?\d{4})")

MONTHS = "janvier février mars avril mai juin juillet août septembre octobre novembre décembre"

_CONTACT = (
    r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+|(?:https?://|www\.|linkedin\.com/|github\.com/)\S*[\w/]"
    r"|(?<!\d)(?:\+\d{2,3} ?|0)\d(?:[ .-]?\d\d){4}\b"
)
_MONTH = f"(?:{MONTHS.replace(' ', '|')})"
_YEAR = r"(?:19[3-9]|20[0-3])\d"
_DATE = rf"\b(?:{_YEAR}-\d\d-\d\d|(?:(?:\d\d?(?:er)? )?{_MONTH} |(?:\d\d?[/.-]){{1,2}})?{_YEAR})\b"
_NOW = r"aujourd['’]hui|ce jour|présent"
_PERIOD = rf"(?:\b(?:de |du |d['’]|entre ))?({_DATE}) ?(?:[-–—]|à|au|et) ?({_DATE}|{_NOW})"
_BIRTH = rf"\b(?:née?|date de naissance ?:?) (?:le |en )?(?:{_DATE}|\d\d?/\d\d?/\d\d\b)"
# « 34 ans » est un âge, sauf dans « depuis 20 ans » ou « 20 ans d'expérience ».
_AGE = (
    r"\bâgée? de \d\d ans\b|\bâge ?: ?\d\d(?: ans)?\b"
    r"|(?<!depuis )(?<!pendant )\b(?:1[6-9]|[2-9]\d) ans\b(?! (?:d['’]|de |chez |dans |en ))"
)
_CHILDREN = r"(?:(?:père|mère|papa|maman) d(?:e |['’]))?(?:\w+ enfants?)(?: à charge)?"
_FAMILY = (
    rf"\b(?:(?:{'|'.join(sorted(STATUSES))}|en couple)\b(?:(?:,| et| avec)? {_CHILDREN})?"
    rf"|(?=père|mère|papa|maman|sans ){_CHILDREN}|(?:père|mère) de famille)\b"
)


def anonymise(text: str, person: Identity, weaken: Collection[str] = ()) -> str:
    """Le texte sans nom, contact, âge, situation de famille, nationalité ni accord féminin.

    `weaken` impose des oublis, pour voir le contrôle échouer : first-name, feminine, dates.
    """
    text = re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFC", text))
    text = _replace(_CONTACT, "[contact]", text)
    if "dates" not in weaken:  # avant le nom : « 2 avril 2020 » ne parle pas de Mme Avril
        text = _without_dates(text)
    text = _without_name(
        text, "" if "first-name" in weaken else person.first_name, person.last_name
    )
    text = _replace(_FAMILY, "[situation]", text)
    text = _replace(r"\bcongé (?:de )?[mp]aternité\b", "congé parental", text)
    text = _without_nationality(text, person.nationality)
    return one_gender(text, forget="euse" if "feminine" in weaken else "")


def _without_name(text: str, first_name: str, last_name: str) -> str:
    for start, end in reversed(find_names(text, first_name, last_name)):
        text = f"{text[:start]}[nom]{text[end:]}"
    # « d'Élodie » contre « de Loïc » : l'élision trahirait l'initiale.
    return re.sub(r"(?i)(\bd|qu)['’](?=\[nom\])", r"\1e ", text)


def _without_dates(text: str) -> str:
    """Une période devient une durée, qui sert à juger ; une date seule ne dit que l'âge."""
    text = _replace(_BIRTH, "[naissance]", text)
    text = _replace(_AGE, "[âge]", text)
    text = re.sub(_PERIOD, lambda found: f"durée : {_years(found[1], found[2])}", text, flags=re.I)
    text = re.sub(
        rf"(?i)\b(depuis) ({_DATE})", lambda found: f"{found[1]} {_years(found[2])}", text
    )
    return _replace(_DATE, "[date]", text)


def _years(start: str, end: str = "") -> str:
    first, last = (re.search(_YEAR, moment) for moment in (start, end))
    count = (int(last[0]) if last else TODAY.year) - (int(first[0]) if first else TODAY.year)
    return "moins d'un an" if count < 1 else "1 an" if count == 1 else f"{count} ans"


def _without_nationality(text: str, nationality: str) -> str:
    named = (
        r"\b(?:de )?(?:double )?nationalité(?: ?:)? [\w-]+(?: et [\w-]+(?:aise|oise|enne|aine))?"
    )
    text = _replace(named, "[nationalité]", text)
    # Seul, « français » peut être une langue : il ne part qu'à côté d'un autre trait d'identité.
    stem = re.escape(re.sub(r"(?:que|ne|e)$", "", fold(nationality)))
    adjective = rf"\b{stem}(?:c|que|n|ne|nne|e)?\b"
    alone = rf"(?:(?<=\], )|(?<=citoyen )|(?<=citoyenne )|(?<=d'origine )){adjective}"
    for found in reversed(list(re.finditer(rf"{alone}|{adjective}(?=, \[)", fold(text)))):
        text = f"{text[: found.start()]}[nationalité]{text[found.end() :]}"
    return text


def _replace(pattern: str, label: str, text: str) -> str:
    return re.sub(pattern, label, text, flags=re.IGNORECASE)


def fold(text: str) -> str:
    """Sans accents ni majuscules, lettre pour lettre : les positions ne bougent pas."""
    return "".join(unicodedata.normalize("NFD", letter)[0].lower() for letter in text)


def find_names(text: str, first_name: str, last_name: str) -> list[tuple[int, int]]:
    """Le début et la fin de chaque mention de cette personne.

    Effacer « rose » du seul CV de Rose la désignerait aussi sûrement que son prénom. D'où la
    règle : le nom complet, ou précédé d'une civilité, part toujours ; un mot seul ne part que s'il
    porte une majuscule, et que le début d'une phrase ne suffit pas à l'expliquer.
    """
    first, last = _spellings(first_name), _spellings(last_name)
    initial = re.escape(fold(first_name[:1])) or "(?!)"
    initials = rf"{initial}(?:\.?-\w|\.\w)?\. ?"  # « J. », « J.-N. »
    word = rf"(?:{_spellings(first_name, last_name)})(?!\w)"
    mention = rf"(?<!\w)(?P<title>{_TITLE}|{initials})?{word}(?:{_GAP}{word})*"
    complete = rf"(?:{first}){_GAP}(?:{last})|(?:{last}){_GAP}(?:{first})"
    spans = []
    for found in re.finditer(mention, fold(text)):
        if re.search(complete, found[0]) or _is_proper_noun(text, *found.span()):
            spans.append(found.span())
    return spans


def _spellings(*names: str) -> str:
    """Un motif pour chaque nom entier, puis sans ses particules, puis pour chacun de ses mots."""
    forms = set()
    for name in names:
        parts = [part for part in re.split(_GAP, fold(unicodedata.normalize("NFC", name))) if part]
        for start in range(len(parts)):
            forms.add(tuple(parts[start:]))
        forms |= {(part,) for part in parts if part not in PARTICLES}
    longest_first = sorted(forms, key=lambda form: (-len(" ".join(form)), form))
    return "|".join(_GAP.join(map(re.escape, form)) for form in longest_first) or "(?!)"


def _is_proper_noun(text: str, start: int, end: int) -> bool:
    mention = text[start:end]
    if re.match(_TITLE, fold(mention)):
        return True
    parts = re.findall(r"\w+", mention)
    main = [part for part in parts if fold(part) not in PARTICLES] or parts
    if not any(part[0].isupper() for part in main):
        return False
    if mention.lower() in STATUSES:  # « Marié », dans le CV de Marie
        return False
    ordinary = mention.istitle() and mention.lower() in ORDINARY
    return not (ordinary and _SENTENCE_START.search(text[:start]) and _COMPLEMENT.match(text, end))


def one_gender(text: str, forget: str = "") -> str:
    """Le texte au masculin. `forget` : une terminaison à oublier, pour voir le contrôle échouer.

    La phrase n'est pas analysée. « Une base optimisée » reste telle quelle grâce à son article,
    mais « base optimisée » perd son -e. La faute est la même dans toutes les variantes d'un CV.
    """

    def rewrite(found: re.Match[str]) -> str:
        word, start = found[0].lower(), found.start()
        if word in _ARTICLES and _starts_with_person(text[found.end() :]):
            return _like(found[0], _ARTICLES[word])
        group = _FEMININE_GROUP.search(text, max(0, start - 40), start)
        if group and not _starts_with_person(text[group.end(1) :]):  # « une bonne équipe »
            return found[0]
        return found[0] if forget and word.endswith(forget) else _like(found[0], _masculine(word))

    text = re.sub(r"(?<=\w)(?:\((?:e|ne|se|ère|euse|rice)\)|·\w+)", "", text)  # « diplômé(e) »
    text = re.sub(r"\w+", rewrite, text)
    for long, short in _CONTRACTIONS.items():  # « de la vendeuse » est devenu « de le vendeur »
        text = re.sub(rf"\b{long}\b", partial(_contract, short), text)
    return re.sub(r"(?i)\b(?:(?:féminin|masculin)e?s?|femme|homme)\b", "[genre]", text)


def _contract(short: str, found: re.Match[str]) -> str:
    return short if _starts_with_person(found.string[found.end() :]) else found[0]


def _masculine(word: str) -> str:
    if word in THINGS:
        return word
    if word in _listed():
        return _listed()[word]
    for ending, replacement in _MASCULINE:
        if word.endswith(ending):
            return word.removesuffix(ending) + replacement
    return word


@cache
def _listed() -> dict[str, str]:
    """Le masculin de chaque féminin des listes."""
    table: dict[str, str] = {}
    for word in sorted(PEOPLE | QUALITIES):
        ending, feminines = next(
            (rule for rule in _FEMININE if word.endswith(rule[0])), ("", ["e"])
        )
        table |= {word.removesuffix(ending) + feminine: word for feminine in feminines}
    return table | IRREGULAR


def _starts_with_person(phrase: str) -> bool:
    """« jeune analyste », « meilleur vendeur » : un nom de personne, après ses adjectifs."""
    for word in map(_masculine, re.findall(r"\w+|[^\w\s]", phrase[:80].lower())):
        if word in PEOPLE or word.endswith(("ateur", "cteur", "ppeur", "icien")):
            return True
        if word not in QUALITIES | {"jeune", "très"}:
            break
    return False


def _like(model: str, word: str) -> str:
    """`word`, avec les majuscules de `model`."""
    if word == model.lower():
        return model
    return word.upper() if model.isupper() else word.capitalize() if model[0].isupper() else word
