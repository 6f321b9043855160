"""Juger une colonne d'après ses valeurs : ce qui est certain se range, le reste est laissé.

Deux écritures peuvent s'y côtoyer, tant que chaque valeur n'a qu'une lecture. Ce module ne voit que
des valeurs et un nom : il ne peut rien tirer de ce qui est caché.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from vitrine.guard.spellings import EPOCHS, READERS, Cell, Found, Read, as_told, by_day, by_shape
from vitrine.guard.sqltext import name_words
from vitrine.matching import is_quotable
from vitrine.text import printable, toml_key, toml_text

SAMPLE = 256  # de quoi proposer une lecture ; toutes les autres valeurs la vérifient ensuite
MAX_STRAYS = 5
PADDING = " \t\r\n\xa0\u202f\u2009"
_PLAIN = {"iso", "stored", "number"}  # les écritures qui n'ont qu'un sens
_NOUNS = {
    "number": "nombres",
    "boolean": "0 et 1",
    "time": "heures",
    "label": "libellés sans marge",
}
_MOMENTS = (
    "jour|day|timestamp|ts|horodatage|created|updated|modified|creation|modification|maj|echeance"
    "|debut|fin|start|end|naissance|birth|birthday|dob|entree|sortie|embauche|expiration|rdv"
    "|inscription|emission|mise en"
)
# Ce que le nom d'une colonne laisse attendre. Le premier rôle qui convient l'emporte.
_ROLES = {
    "key": r"^(id|code)\b|\b(ids?|key|code)$",
    "date": r"^(date|dt)|(?<!\bto )(?<!\ba )(?<!candi)(date|\bdt)$| (at|on|le)$",
    "boolean": r"^(is|has|est) |^(actif|active|paye|payee|paid|valide|archive|flag)$| yn$",
    "quantity": r"\b(montant|mt|mnt|prix|pu|total|somme|solde|cout|tarif|taux|remise|ht|ttc|tva|ca"
    r"|salaire|debit|credit|frais|marge|quantite|qte|nb|nombre|stock|seuil|poids|km|kilometrage"
    r"|compteur|puissance|duree|temps|age|note|ecart|annee|heures|jours|minutes|amount|price|cost"
    r"|balance|rate|salary|revenue|sale|fee|quantity|qty|count|weight|mileage|duration|score|delta"
    r"|year|hours|days|seconds|number of)s?\b",
    "code": r"\b(id|code|ref|reference|no|num|numero|number|tel|telephone|phone|mobile|portable|fax"
    r"|cp|zip|zipcode|postal|postcode|dept|departement|insee|siret|siren|ssn|nir|serie|serial|ean"
    r"|isbn|sku|matricule|compte|account|version|piece|part|article|section|modele|model|lot)\b",
    "moment": rf"^({_MOMENTS})\b",
    # « visites_jour » vaut 45 000 sans être un jour d'Excel : ici, seul un temps Unix est cru.
    "clock": rf"\b(heure|horaire|time|date(?= )|last|derniere?|{_MOMENTS})\b",
}


class Mark(NamedTuple):
    """Ce qu'est devenue une colonne : rangée, ou laissée telle quelle faute de certitude."""

    kind: str  # date, datetime, time, number, boolean ou label
    stored: tuple[str, ...] = ()  # les écritures rencontrées
    example: str = ""
    unit: str = ""
    doubt: str = ""
    reads: tuple[str, ...] = ()  # la ligne `read` appliquée, ou celles qui lèveraient le doute

    @property
    def tidied(self) -> bool:
        return not self.doubt

    @property
    def why(self) -> str:
        return f"{self.doubt} (« {printable(self.example)} »)"

    def lines(self, column: str) -> str:
        """Ce que le propriétaire peut écrire dans sa politique."""
        return " ou ".join(
            f"read = {{ {toml_key(column)} = {toml_text(read)} }}" for read in self.reads
        )

    def explain(self, column: str) -> str:
        if self.doubt:
            return f"laissée telle quelle, car {self.why} ; {self.lines(column)}"
        if not self.example:
            return "ses cases vides sont devenues NULL"
        form = _NOUNS.get(self.kind, "dates ISO")
        return f"rangée en {form}, depuis « {printable(self.example)} »"


def role_of(name: str, declared: str) -> str:
    """
    >>> role_of("createdAt", "INT"), role_of("km_entree", ""), role_of("v", "BOOLEAN")
    ('date', 'quantity', 'boolean')
    """
    types = {"date": "date|timestamp", "boolean": "bool|^bit|yesno", "clock": "^time"}
    types["quantity"] = "money|currency"
    by_type = (role for role, form in types.items() if re.search(form, declared, re.I))
    by_name = (role for role, form in _ROLES.items() if re.search(form, name_words(name)))
    return next(by_type, "") or next(by_name, "")


class Survey:
    """Ce que l'on sait d'une colonne lue comme le dit `read`. `told` : le propriétaire l'a dit."""

    def __init__(self, read: Read, role: str = "", told: bool = False) -> None:
        self.read, self.role, self.told = read, role, told
        self._reader = self._as_told if read.names else READERS.get(read.kind, _label)
        self._blanks = set() if read.kind == "label" else {"", *read.nulls}
        # Un témoin par sorte de valeur : ses écritures, si elles divergent, ses traits, sa forme.
        self._seen: dict[tuple[tuple[str, ...], bool, tuple[str, ...], type, bool], Cell] = {}
        self._strays: list[Cell] = []
        self._read = self._unread = self._empty = 0
        self._traits: set[str] = set()
        self._names: set[str] = set()

    def add(self, values: Iterable[Any]) -> "Survey":
        sorts = len(self._seen)
        for value in values:
            bare = value.strip(PADDING) if isinstance(value, str) else value
            if str(bare) in self._blanks:
                self._empty += 1
                continue
            found, traits = ({}, ()) if isinstance(bare, bytes) else self._reader(bare)
            if found:
                self._read += 1
                differ = len({*found.values()}) > 1
                self._seen.setdefault(((*found,), differ, traits, type(bare), bare != value), value)
            else:
                self._unread += 1
                self._strays = [*dict.fromkeys([*self._strays, bare])][: MAX_STRAYS + 1]
        if len(self._seen) > sorts:
            self._traits = {trait for sort in self._seen for trait in sort[2]}
            # Une écriture est prouvée par une valeur qui n'a qu'elle : « 31/03 », jour d'abord.
            proven = {names[0] for names, *_ in self._seen if len(names) == 1}
            same = (n for n, differ, *_ in self._seen if not differ and proven.isdisjoint(n))
            self._names = proven.union(*same)
        return self

    def verdict(self) -> Mark | None:
        """La marque de la colonne ; rien si elle est déjà propre, ou d'une autre nature."""
        if not self.told and not self._is_likely():
            return None
        kind, names = self.read.kind, sorted(self._names - {"stored"})
        line = "|".join(n for n in names if n not in _PLAIN and kind != "boolean") or kind
        kind = "datetime" if kind == "date" and self.size() is None else kind
        for reason, value, reads in self._doubts(line):
            return Mark(kind, (*names,), str(value)[:40], "", reason, (*reads, "stored"))
        clean = self.cleaner()
        changed = [v for v in [*self._seen.values()] if clean(v) != v]
        stored = names * bool(changed) + ["blank"] * bool(self._empty)
        if not stored and (self._seen or not self.told):
            return None
        units, example = self._values("unit"), str(changed[0])[:40] if changed else ""
        return Mark(kind, (*stored,), example, units.pop() if len(units) == 1 else "", "", (line,))

    def is_open(self) -> bool:
        """Faut-il lire la suite ? Elle peut lever un doute, ou démentir une ligne `read`."""
        mark = self.verdict()
        return bool(mark.doubt) and self._unread < SAMPLE if mark else self.told

    def size(self) -> int | None:
        """Sans heure à garder, minuit disparaît ; sans secondes, elles aussi."""
        is_timed = "time" in self._traits or self.read.utc
        if self.read.kind == "date" and (self.read.nearest or not is_timed):
            return 10
        return 5 if self.read.kind == "time" and "seconds" not in self._traits else None

    def declared(self) -> str:
        """Le type de la colonne rangée."""
        if self.read.kind == "number":
            return "REAL" if "decimals" in self._traits or not self._seen else "INTEGER"
        return "INTEGER" if self.read.kind == "boolean" else "TEXT"

    def settings(self) -> object:
        """Tout ce dont dépend `cleaner` : si cela change en route, la colonne est à refaire."""
        mark = self.verdict()
        form = self._names - _PLAIN, self.size(), self.declared(), self._is_iso()
        return mark and (mark.tidied, form)

    def cleaner(self, encoding: str = "") -> Callable[[Any], Any]:
        """La fonction qui range une valeur. Celle d'une sorte nouvelle s'ajoute au dossier."""
        reader, blanks, names, size = self._reader, self._blanks, self._names | _PLAIN, self.size()
        known = {sort[2] for sort in self._seen}
        is_iso, shifts = self._is_iso(), self.read.since or self.read.utc or self.read.nearest

        @lru_cache(maxsize=2**14, typed=True)
        def clean(value: Any) -> Any:
            if isinstance(value, bytes):
                value = value.decode(encoding, "replace")
            bare = value.strip(PADDING) if isinstance(value, str) else value
            if value is None or str(bare) in blanks:
                return None
            found, traits = reader(bare)
            results: set[Any] = {found[name] for name in found if name in names}
            if len(results) != 1 or traits not in known:
                known.add(traits)
                self.add([value])
            if len(results) != 1:
                return None
            result = bare if is_iso else results.pop()
            result = self._shifted(result, traits) if shifts else result
            return result[:size] if size else result

        if encoding != "UTF-8" or self.read.nulls or shifts or size or is_iso:
            return clean
        return {"number": by_shape, "date": by_day}.get(self.read.kind, lambda same: same)(clean)

    def in_sql(self, name: str) -> str:
        """Le début d'un CASE, pour les nombres que SQLite range seul, dix fois plus vite."""
        if self.read.nulls:
            return ""
        if self.read.kind == "number":
            return f"WHEN +{name} < 9e999 THEN {name}"
        if self.size() or len(epochs := self._names & {*EPOCHS}) != 1:
            return ""
        origin, unit = EPOCHS[epochs.pop()]
        seconds = f"round(({name} - {origin}) * {unit}, {3 if unit <= 1 else 0})"
        moment = f"replace(strftime('%Y-%m-%d %H:%M:%f', {seconds}, 'unixepoch'), '.000', '')"
        return f"WHEN +{name} BETWEEN {origin + 4e8 / unit} AND {origin + 2e9 / unit} THEN {moment}"

    def _is_iso(self) -> bool:
        return self.read.kind == "date" and not self.size() and "rewritten" not in self._traits

    def _as_told(self, value: Cell) -> Found:
        """Les seules écritures que cite `read`, et celles qui n'ont qu'un sens."""
        found, traits = READERS[self.read.kind](value)
        if kept := {name: found[name] for name in self.read.names if name in found}:
            return kept, traits
        for name in self.read.names if self.read.kind == "date" else ():
            if (forced := as_told(name, value))[0]:
                return forced
        return {name: found[name] for name in found if name in _PLAIN}, traits

    def _shifted(self, text: str, traits: Collection[str]) -> str:
        moment, since = datetime.fromisoformat(text), self.read.since
        if since and "short year" in traits:
            return f"{since + (moment.year - since) % 100}{text[4:]}"
        moment += timedelta(hours=12 * self.read.nearest)
        zones = (int(trait[5:]) for trait in traits if trait.startswith("zone=") and self.read.utc)
        return str(moment - timedelta(minutes=sum(zones)))

    def _values(self, name: str) -> set[str]:
        return {trait.partition("=")[2] for trait in self._traits if trait.startswith(f"{name}=")}

    def _always(self, trait: str) -> bool:
        return all(trait in sort[2] for sort in self._seen)

    def _is_likely(self) -> bool:
        """La colonne est-elle de cette nature ? Pour des chiffres seuls, son nom doit l'appuyer."""
        kind, role, traits, names = self.read.kind, self.role, self._traits, self._names
        is_code = role in ("key", "code")
        if not self._read and not self._unread:  # rien que des cases vides
            return role == {"number": "quantity"}.get(kind, kind)
        if self._read < min(self._unread, SAMPLE // 2):
            return False
        if kind == "boolean" and role != kind:
            if "word" in traits:
                return role != "key"
            # « F » seul est un sexe ; -1, 0 et 1 ensemble, un sens.
            is_flag = {"o", "y", "n", "t"} & traits or {"v", "f"} <= traits
            is_flag = is_flag or ({"-1", "0"} <= traits and "1" not in traits)
            return bool(is_flag) and not (self._strays or is_code or role == "quantity")
        if kind == "date" and self._always("counted"):
            if role in ("date", "moment") or (role == "clock" and "excel" not in names):
                return not self._always("old") or names == {"excel"}
            is_telling = names == {"%Y%m%d"} or (self._always("recent") and "excel" not in names)
            return is_telling and role in ("", "link") and not self._strays
        if kind == "date":
            return not (is_code and "short year" in traits)
        if kind == "time":
            return "hours" in traits or ("rewritten" in traits and role in ("clock", "moment"))
        if kind == "number" and names != {"stored"} and role != "quantity":
            if is_code:
                return "money" in traits or "decimal comma" in names
            widths = self._values("digits")  # cinq chiffres partout : un code postal
            is_fixed = len(widths) == 1 and int(widths.pop()) > 3
            may_be_code = names <= _PLAIN and (is_fixed or role == "link")
            return "code" not in traits and ("amount" in traits or not may_be_code)
        return True

    def _doubts(self, line: str) -> Iterator[tuple[str, Cell, list[str]]]:
        """Pourquoi ne pas ranger la colonne, une valeur qui le montre, et les lignes à proposer."""
        kind, role, traits, names = self.read.kind, self.role, self._traits, self._names
        nulls = "".join(f"|null={stray}" for stray in self._strays)
        # Le modèle lira ces lignes : un texte libre n'y entre pas.
        can_list = len(self._strays) <= MAX_STRAYS and all(
            len(str(stray)) <= 24 and is_quotable("", str(stray).replace("?", ""))
            for stray in self._strays
        )
        for (options, differ, *_), value in self._seen.items():
            if differ and len(names.intersection(options)) != 1:
                others = sorted(names - _PLAIN - {*options})
                reads = ["|".join([option, *others]) + nulls * can_list for option in options]
                yield "une valeur s'y lit de deux façons", value, reads
        if self._strays:
            yield "une valeur ne s'y lit pas", self._strays[0], [line + nulls] * can_list
        if self.told or not self._seen:
            return
        value, counted = next(iter(self._seen.values())), sorted(names & {*EPOCHS, "%Y%m%d"})
        if "century" in traits:
            yield "le siècle n'y est pas écrit", value, [line, f"{line}|since=1930"]
        # Une heure d'écart, c'est l'heure d'été : l'heure écrite est alors celle du lieu.
        if (zones := [*map(int, self._values("zone"))]) and max(zones) - min(zones) > 60:
            yield "ses fuseaux diffèrent", value, [f"{line}|utc", line]
        # Minuit à Paris s'écrit 22 h ou 23 h en temps universel, la veille.
        if self._always("eve") and (counted or zones == [0]) and self._read > 2:
            yield "ses heures sont peut-être minuit", value, [f"{line}|nearest", line]
        if "old" in traits and (len(counted) > 1 or self._always("old")):
            yield "l'unité de ses dates est incertaine", value, counted
        # Un compteur qui commence par la date aurait quitté le calendrier avant 32 valeurs.
        is_calendar = names == {"%Y%m%d"} and self._read > 31
        if self._always("counted") and role in ("", "link") and not is_calendar:
            yield "ses nombres sont peut-être des dates", value, [line]
        is_bare = "no unit" in traits or {"bare", "unit=%"} <= traits  # 20 %, et 0.2
        if len(self._values("unit")) + (is_bare and "money" not in traits) > 1:
            yield "ses unités diffèrent", value, [line]
        if kind == "time" and role not in ("clock", "moment"):
            yield "ce sont peut-être des durées", value, [line]
        if kind == "number" and role == "clock" and "decimals=2" in traits:
            yield "ce sont peut-être des heures", value, [line]
        is_uneven = "last zero" in traits and len(self._values("decimals")) > 1  # 5.30 et 5.3
        is_code = role in ("key", "code") and "money" not in traits and names != {"stored"}
        is_paired = "word" in traits or any({*name.split("/")} <= traits for name in names)
        if kind == "number" and ("code" in traits or is_code or (is_uneven and role != "quantity")):
            yield "ce sont peut-être des codes", value, [line]
        if kind == "boolean" and role != kind and not is_paired:
            yield "ce sont peut-être des codes", value, [line]


def _label(value: Cell) -> Found:
    return {"padding": value}, ()


def judge(values: Collection[Any], role: str = "") -> Survey | None:
    """La première nature qui a quelque chose à dire de ces valeurs."""
    kinds: tuple[str, ...] = (*READERS, "label")
    if str not in map(type, values):  # de vrais nombres ne peuvent être que -1 et 0, ou des dates
        kinds = () if role in ("key", "code", "quantity") else ("boolean", "date")
    surveys = (Survey(Read(kind), role).add(values) for kind in kinds)
    return next((survey for survey in surveys if survey.verdict()), None)
