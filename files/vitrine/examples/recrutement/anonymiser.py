"""Retirer l'identité d'un texte libre, à partir des champs du dossier et de règles du français.

Il ne sait rien de la façon dont les CV ont été écrits. `docs/fairness.md` dit ce qui lui échappe.
"""

import re
import unicodedata
from collections.abc import Collection

from vitrine.examples.recrutement import words
from vitrine.examples.recrutement.gender import one_gender
from vitrine.examples.recrutement.names import find_names, fold
from vitrine.examples.recrutement.records import TODAY, Identity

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
    rf"\b(?:(?:{'|'.join(sorted(words.STATUSES))}|en couple)\b(?:(?:,| et| avec)? {_CHILDREN})?"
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
