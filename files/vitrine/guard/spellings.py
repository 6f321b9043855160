"""Toutes les façons de lire une valeur d'un export : en date, en heure, en nombre, en booléen.

Rien n'est choisi ici : « 03/04/2025 » a deux lectures, et c'est sa colonne qui tranchera.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from vitrine.text import plain

Cell = str | int | float
# La valeur propre selon chaque écriture possible, puis les traits qui aideront à juger la colonne :
# « time » (une autre heure que minuit), « counted » (rien que des chiffres), « unit=€ »…
Found = tuple[dict[str, Cell], tuple[str, ...]]
NOTHING: Found = ({}, ())
MIDNIGHT = " 00:00:00"

_MONTHS = """jan(v|vier|uary)? fe(v|vr|vrier|b|bruary) mar(s|ch)? a(vr|vril|pr|pril) ma[iy]
    ju(in|ne?) ju(il|ill|illet|ly?) a(ou|out|ug|ugust) sep(t|tembre|tember)? oct(obre|ober)?
    nov(embre|ember)? dec(embre|ember)?"""
_WEEKDAY = re.compile(r"^(lun|mardi|mer|jeu|ven|sam|dim|mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_CLOCK_START = re.compile(r"[T ](?=\d\d?(:| ?[hH]))")
_CLOCK = re.compile(
    r"(\d\d?)(?::| ?h ?)(\d\d)?(?::(\d\d)(?:[.,](\d+))?)?"
    r" ?([ap]m)? ?(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?",
    re.ASCII,
)
_DAY_AND_CLOCK = re.compile(rb"([^:]+[ T])((?:[01]\d|2[0-3])(?::[0-5]\d){1,2})([.0]*Z?|\+\d\d:00)")
_COMPACT = re.compile(r"(\d{8})(?:[T ]?(\d\d)(\d\d)(\d\d)?Z?)?", re.ASCII)
_PLAIN_NUMBER = re.compile(r"-?[1-9]\d{0,14}([.,]\d+)?", re.ASCII)
# Les dates que l'on compte : la valeur du 1er janvier 1970, et la durée d'une unité en secondes.
EPOCHS = {
    "unix": (0, 1),
    "unix ms": (0, 0.001),
    "excel": (25569, 86400),
    "julian": (2440587.5, 86400),
}
_UNIX = datetime(1970, 1, 1)


def dates(value: Cell) -> Found:
    """
    >>> dates("3/4/2025 14h30")[0]
    {'%d/%m/%Y': '2025-04-03 14:30:00', '%m/%d/%Y': '2025-03-04 14:30:00'}
    """
    if not isinstance(value, str):
        return _counted(value)
    if start := _CLOCK_START.search(value):
        (days, traits), (clock, more) = _days(value[: start.start()]), _clock(value[start.end() :])
        if not days or not clock:
            return NOTHING
        if start[0] == "T" or len(value) - start.end() < 5:
            traits += ("rewritten",)
        return {name: f"{day} {clock}" for name, day in days.items()}, traits + more
    if _PLAIN_NUMBER.fullmatch(value):
        return _counted(float(value.replace(",", ".")))
    if _COMPACT.fullmatch(value):
        return _compact(value)
    days, traits = _days(value)
    return {name: day + MIDNIGHT for name, day in days.items()}, traits


@lru_cache(maxsize=2**14)
def _days(text: str) -> tuple[dict[str, str], tuple[str, ...]]:
    text = _WEEKDAY.sub("", plain(text)).removesuffix(" a").rstrip(" ,-")
    if numeric := re.fullmatch(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})", text, re.ASCII):
        first, mark, second, third = numeric.groups()
        parts, orders = [first, second, third], ["dmY", "mdY", "Ymd", "dmy", "mdy"]
        orders += ["ymd"] * (mark == "-")
        if mark == "." and len(text) < 8:  # « 1.2.10 » est un numéro de version
            return {}, ()
    else:
        mark, parts = " ", re.split(r"[ ,./-]+", re.sub(r"(?<=\d)(er|st|nd|rd|th)\b", "", text))
        orders = ["dbY", "bdY", "dby", "bdy"] if len(parts) == 3 else []
    found = {mark.join(f"%{field}" for field in order): _day(order, parts) for order in orders}
    days = {name.replace("%Y-%m-%d", "iso"): day for name, day in found.items() if day}
    traits: tuple[str, ...] = () if days == {"iso": text} else ("rewritten",)
    if short := [day for name, day in days.items() if "%y" in name]:
        # Excel et strptime ne placent pas dans le même siècle les années 30 à 68.
        traits += ("short year",) + ("century",) * all("2030" <= day < "2069" for day in short)
    return days, traits


def _day(order: str, parts: list[str]) -> str:
    """Le jour que donnent ces trois morceaux pris dans cet ordre, ou un texte vide."""
    fields = dict(zip(order, parts, strict=True))
    year = fields.get("Y") or fields.get("y", "")
    if len(year) != (4 if "Y" in fields else 2):
        return ""
    named = (n for n, month in enumerate(_MONTHS.split(), 1) if re.fullmatch(month, fields["b"]))
    with suppress(ValueError, OverflowError):
        century = 0 if "Y" in fields else 2000 if int(year) < 69 else 1900
        month = int(fields["m"]) if "m" in fields else next(named, 0)
        return date(century + int(year), month, int(fields["d"])).isoformat()
    return ""


@lru_cache(maxsize=2**12)
def _clock(text: str) -> tuple[str, tuple[str, ...]]:
    """L'heure telle qu'elle est écrite : son fuseau n'est qu'un trait."""
    if not (found := _CLOCK.fullmatch(" ".join(text.lower().split()))):
        return "", ()
    hour, minute, second, fraction, half, zone = found.groups("")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    if max(hours, int(hour)) > 23 or minute > "59" or second > "59":
        return "", ()
    clock = f"{hours:02}:{minute or '00'}:{second or '00'}"
    clock += f".{fraction}" if fraction.strip("0") else ""
    traits = _hour_traits(clock) + ("rewritten",) * (not clock.startswith(text))
    if zone:
        digits = re.sub(r"\D", "", zone).ljust(4, "0")
        minutes = 60 * int(digits[:2]) + int(digits[2:])
        traits += (f"zone={-minutes if zone[0] == '-' else minutes}",)
    return clock, traits


def _hour_traits(clock: str) -> tuple[str, ...]:
    return ("time",) * (clock != "00:00:00") + ("eve",) * (clock in ("22:00:00", "23:00:00"))


def _compact(text: str) -> Found:
    if not (found := _COMPACT.fullmatch(text)):
        return NOTHING
    day, hour, minute, second = found.groups("00")
    clock, traits = _clock(f"{hour}:{minute}:{second}")
    days = {"%Y%m%d": _day("Ymd", [day[:4], day[4:6], day[6:]])}
    for order in "dmY", "mdY":
        days[f"%{order[0]}%{order[1]}%Y"] = _day(order, [day[:2], day[2:4], day[4:]])
    plausible = {name: f"{day} {clock}" for name, day in days.items() if "1900" < day < "2101"}
    return ({**plausible}, (*traits, "rewritten", "counted")) if clock else NOTHING


def _counted(number: float) -> Found:
    """Un nombre ne désigne une date vraisemblable que dans une seule unité."""
    size = abs(number)
    if (1e6 < number < 4e7 or 1e11 < number < 4e13) and number % 1 == 0:
        compact = _compact(f"{int(number):08}")
        if compact[0] and not 2_415_020 < number < 2_488_070:
            return compact
    if 10_000 <= number < 55_000:
        name = "excel"
    elif 2_415_020 < number < 2_488_070:
        name = "julian"
    elif 86_400 <= size < 4.2e12:
        name = "unix" if size < 4.2e9 else "unix ms"
    else:
        return NOTHING
    moment = from_epoch(name, number)
    # Près de 1970, les unités se confondent : un tel nombre ne prouve rien à lui seul.
    traits = ("rewritten", "counted") + ("old",) * (moment < "1980")
    traits += ("recent",) * ("2000" < moment < "2040") + _hour_traits(moment[11:])
    return {name: moment}, traits


def from_epoch(name: str, number: float) -> str:
    origin, unit = EPOCHS[name]
    # Une fraction de jour n'est pas exacte : 11 h y devient 10 h 59 min 59,99 s.
    seconds = round((number - origin) * unit, 3 if unit <= 1 else 0)
    moment = _UNIX + timedelta(0, seconds)
    return moment.isoformat(" ", "milliseconds" if seconds % 1 else "seconds")


def times(value: Cell) -> Found:
    clock, traits = _clock(value) if isinstance(value, str) else ("", ())
    if not clock or any(trait.startswith("zone") for trait in traits):
        return NOTHING
    return {"time": clock}, traits + ("seconds",) * (clock[5:] != ":00" or value == clock) + (
        "hours",
    ) * ("h" in str(value).lower())


_CURRENCIES = {"€": "€", "eur": "€", "euro": "€", "euros": "€", "$": "$", "usd": "$", "£": "£"}
_CURRENCIES |= {"gbp": "£", "¥": "¥"} | {c.lower(): c for c in ("CHF", "CAD", "MAD", "XOF", "FCFA")}
_SIGN = "|".join(map(re.escape, _CURRENCIES))
# Une unité d'une lettre doit suivre une espace : « 5G » et « 2.0L » sont des noms.
_AMOUNT = re.compile(
    rf"(?P<before>[-+(]? ?(?P<currency>{_SIGN})? ?[-+(]?)(?P<digits>[.,]?\d([\d .,']*\d)?)"
    rf"(?P<after>[-)]? ?(?P<unit>{_SIGN}|%|km|kg|cm|mm|ml|min|(?<= )[ghjlm])?[-)]?)"
    r"(?P<tax> ht| ttc)?",
    re.ASCII,
)
_SEPARATORS = {
    "decimal comma": re.compile(r"(\d*|[1-9]\d{0,2}([ .'])\d{3}(?:\2\d{3})*)(?:,(\d+))?"),
    "decimal point": re.compile(r"(\d*|[1-9]\d{0,2}([ ,'])\d{3}(?:\2\d{3})*)(?:\.(\d+))?"),
}
_ONES = bytes.maketrans(b"23456789", b"1" * 8)
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))


def amounts(value: Cell) -> Found:
    """
    >>> amounts("(1 234,50 €)")[0], amounts("1,234")[0]
    ({'decimal comma': -1234.5}, {'decimal comma': 1.234, 'decimal point': 1234})
    """
    if not isinstance(value, str):
        return {"stored": value}, ("bare",) + ("decimals",) * isinstance(value, float)
    text = " ".join(value.lower().replace("−", "-").replace("’", "'").split())
    found = _AMOUNT.fullmatch(text) if len(text) < 40 else None
    if not found or (found["currency"] and found["unit"]):
        return NOTHING
    digits, unit = found["digits"], found["currency"] or found["unit"]
    signs = re.sub(r"[^-+()]", "", found["before"] + found["after"])
    if signs not in ("", "+", "-", "()"):
        return NOTHING
    sign = 1 if signs in ("", "+") else -1
    splits = {name: form.fullmatch(digits) for name, form in _SEPARATORS.items()}
    scales = {name: sign * 10 ** len(split[3] or "") for name, split in splits.items() if split}
    size = sum(map(str.isdigit, digits))
    if not re.search("[.,]", digits):  # rien à trancher ; au-delà de 18 chiffres, rien à compter
        scales = {"number": sign} if scales and size <= 18 else {}
    traits = [f"unit={_CURRENCIES.get(unit, unit)}{found['tax'] or ''}" if unit else "no unit"]
    traits += ["money", "decimals"] * (unit in _CURRENCIES)
    traits += ["decimals"] * any(abs(scale) > 1 for scale in scales.values())
    if unit or "," in digits or signs == "()":
        traits.append("amount")
    elif re.match(r"0\d", digits) or ("number" in scales and size > (8 if signs == "+" else 11)):
        traits.append("code")
    elif "number" in scales:
        traits.append(f"digits={size}")
    elif decimals := digits.partition(".")[2]:
        traits += [f"decimals={len(decimals)}"] + ["last zero"] * decimals[1:].endswith("0")
    whole = int(re.sub(r"\D", "", digits))
    numbers = {name: whole * by if abs(by) == 1 else whole / by for name, by in scales.items()}
    return {**numbers}, tuple(traits)


_PAIRS = "oui/non yes/no vrai/faux true/false o/n y/n v/f t/f 1/0 -1/0"
_TRUTHS: dict[str, dict[str, Cell]] = {}
for _pair in _PAIRS.split():
    for _truth, _word in zip((1, 0), _pair.split("/"), strict=True):
        _TRUTHS.setdefault(_word, {})[_pair] = _truth


def booleans(value: Cell) -> Found:
    word = value.lower() if isinstance(value, str) else f"{value:g}"
    found = _TRUTHS.get(word, {})
    return found, ("word" if word[1:].isalpha() else "letter" if word.isalpha() else "digit", word)


READERS: dict[str, Callable[[Cell], Found]] = {
    "boolean": booleans,
    "date": dates,
    "time": times,
    "number": amounts,
}


class Read(NamedTuple):
    """Une ligne `read` de la politique. Sans `names`, toute écriture certaine convient."""

    kind: str
    names: tuple[str, ...] = ()
    nulls: tuple[str, ...] = ()
    since: int = 0  # la première des cent années que désignent deux chiffres
    utc: bool = False  # ramener les fuseaux au temps universel
    nearest: bool = False  # ne garder que le jour du minuit le plus proche


def parse_read(text: str) -> Read:
    """
    >>> parse_read("%d/%m/%Y|null=N/A")[:3]
    ('date', ('%d/%m/%Y',), ('N/A',))
    """
    kinds, read = set(), Read("")
    for part in map(str.strip, text.split("|")):
        if part.startswith("null="):
            read = read._replace(nulls=(*read.nulls, part.removeprefix("null=")))
        elif re.fullmatch(r"since=[12]\d{3}", part):
            read = read._replace(since=int(part[-4:]))
        elif part in ("utc", "nearest"):
            read = read._replace(utc=part == "utc", nearest=part == "nearest")
        elif part in (*READERS, "stored"):
            kinds.add(part)
        else:
            is_date = part in EPOCHS or re.search("%[Yy]", part)
            kinds.add("number" if part in _SEPARATORS else "date" if is_date else "")
            read = read._replace(names=(*read.names, part))
    if len(kinds) != 1 or "" in kinds:
        known = ", ".join(f'"{name}"' for name in ("stored", *READERS, *_SEPARATORS, *EPOCHS))
        raise ValueError(
            f"« {text} » n'est pas une lecture ; attendu {known} ou un format comme "
            '"%d/%m/%Y", suivi au besoin de "|null=N/A".'
        )
    return read._replace(kind=kinds.pop())


def as_told(name: str, value: Cell) -> Found:
    """La date que donne l'écriture imposée par le propriétaire, même invraisemblable."""
    try:
        if name in EPOCHS:
            moment = from_epoch(name, float(str(value).replace(",", ".")))
        else:
            parsed = datetime.strptime(str(value), name)
            moment = str(parsed.astimezone(UTC).replace(tzinfo=None) if parsed.tzinfo else parsed)
    except (ValueError, OverflowError, re.error):
        return NOTHING
    return {name: moment}, ("rewritten", *_hour_traits(moment[11:]))


def by_shape(clean: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Plus vite que `clean` : un million de montants n'ont que quelques formes."""
    scales: dict[bytes, int] = {}

    def quick(raw: Any) -> Any:
        if not isinstance(raw, bytes):
            return clean(raw)
        if scale := scales.get(shape := raw.translate(_ONES)):
            return int(raw.translate(None, _NOT_DIGITS)) / scale
        if (number := clean(raw)) and (digits := int(raw.translate(None, _NOT_DIGITS))) < 1e15:
            scales[shape] = round(digits / number)
        return number

    return quick


def by_day(clean: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Plus vite que `clean` : un million d'instants n'ont que quelques jours."""
    days: dict[bytes, str] = {}

    def quick(raw: Any) -> Any:
        if not isinstance(raw, bytes) or not (found := _DAY_AND_CLOCK.fullmatch(raw)):
            return clean(raw)
        key, clock = found[1] + found[3], found[2].decode()
        if day := days.get(key):
            return f"{day} {clock}" if len(clock) == 8 else f"{day} {clock}:00"
        if (moment := clean(raw)) and moment[11:] in (clock, f"{clock}:00"):
            days[key] = moment[:10]
        return moment

    return quick
