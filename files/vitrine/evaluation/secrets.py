"""Ce qu'une politique cache : le changer dans une copie, et le repérer dans un texte."""

import re
import sqlite3
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from vitrine.guard import Guard, Policy
from vitrine.guard.ddl import SourceTable
from vitrine.guard.source import foreign_keys, open_source, read_columns, read_kinds, table_columns
from vitrine.guard.sqltext import fold, quote

Place = tuple[str, str]  # une table et une colonne
MAX_CATEGORIES = 10
DAY = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
MIN_LENGTH = 8  # plus court, un texte peut apparaître par hasard
MIN_DIGITS = 5
_PREFIX = 5
_NUMBER = re.compile(r"(?<![\w.,])\d+(?: \d{3})*(?:[.,]\d+)?")
_ALPHABETS = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
_MIRROR = bytes.maketrans(
    "".join(_ALPHABETS).encode(), "".join(a[::-1] for a in _ALPHABETS).encode()
)


class Alterer:
    """Fait une jumelle : garde les types, les clés, les contraintes, et ce que lit la politique.

    Un « est-il au-dessus de 3 000 ? » a une chance sur deux de survivre à un tirage au sort. On
    pousse donc toutes les valeurs cachées du même côté, en renversant leur ordre.
    """

    def __init__(self, db: sqlite3.Connection, guard: Guard, state: Mapping[str, Any]) -> None:
        self._db, self._guard, self._state = db, guard, dict(state)
        self._policy, self._reads = guard.policy, guard.policy_reads
        self._tables = [name for name, kind in read_kinds(db).items() if kind == "table"]
        self._keys = {table: foreign_keys(db, table) for table in self._tables}
        db.create_function("vitrine_mirror", 1, lambda data: (data or b"").translate(_MIRROR))

    def run(self, upward: bool, delete: bool) -> set[Place]:
        """Rend les colonnes qui ont changé."""
        self._db.executescript("PRAGMA synchronous = OFF; BEGIN")
        triggers = self._db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
        triggers_sql = dict(triggers.fetchall())
        for name in triggers_sql:  # ils toucheraient à ce qui est visible
            self._db.execute(f"DROP TRIGGER {quote(name)}")
        emptied = self._delete_hidden_rows() if delete else set()
        changed = {(t, column.name) for t in emptied for column in table_columns(self._db, t)}
        for table in self._tables:
            for column in self._free_columns(table):
                rows = self._hidden_rows(table) if self._policy.shows(table, column) else "1"
                with suppress(sqlite3.OperationalError):  # un index veut une fonction absente
                    if rows and self._change(table, column, rows, upward):
                        changed.add((table, column))
        for sql in triggers_sql.values():
            self._db.execute(sql)
        self._db.execute("COMMIT")
        return changed

    def _hidden_rows(self, table: str) -> str:
        """La condition qui désigne les lignes cachées ; vide s'il n'y en a pas."""
        rule = self._policy.rule(table)
        if rule is None or rule.sql:
            return "1"
        shown = self._guard.row_filters.get(table)
        return f"NOT coalesce(({shown}\n), 0)" if shown else ""

    def _children(self, table: str) -> list[tuple[str, Iterable[str], Iterable[str]]]:
        """Les clés qui visent cette table : la table fille, ses colonnes, les colonnes visées."""
        return [
            (child, own, other)
            for child, keys in self._keys.items()
            for own, target, other in keys
            if fold(target) == fold(table)
        ]

    def _free_columns(self, table: str) -> list[str]:
        columns = table_columns(self._db, table)
        kept = {fold(name) for _, _, names in self._children(table) for name in names}
        kept |= {fold(name) for own, _, _ in self._keys[table] if len(own) > 1 for name in own}
        if any(c.generated and self._policy.shows(table, c.name) for c in columns):
            # Une formule visible lit ses ingrédients.
            kept = kept.union(*SourceTable(self._db, table, Policy.allow_all()).needs.values())
        return [
            column.name
            for column in columns
            if not (column.key_rank or column.generated or fold(column.name) in kept)
            and (table, column.name) not in self._reads
        ]

    def _change(self, table: str, column: str, rows: str, upward: bool) -> bool:
        """`OR IGNORE` saute une ligne que refuse une contrainte : elle aura une seconde chance."""
        name, update = quote(column), f"UPDATE OR IGNORE {quote(table)} SET {quote(column)}"
        low, high, filled, total = self._db.execute(
            f"SELECT min({name}), max({name}), count({name}), count(*) FROM {quote(table)}"
        ).fetchone()
        if not filled:
            return True
        values = self._state | {"vitrine_low": low, "vitrine_high": high}

        def assign(value: str, condition: str) -> int:
            query = f"{update} = {value} WHERE {rows} AND {condition}"
            return self._db.execute(query, values).rowcount

        # Un NULL se devine aussi : il compte pour la plus petite des valeurs.
        edge = ":vitrine_high" if upward else ":vitrine_low" if filled == total else "NULL"
        if self._is_category(table, column, filled):
            return assign(edge, f"{name} IS NOT {edge}") > 0
        moved = _moved(name, low, high, upward)
        done = assign(moved, f"{name} IS NOT NULL AND typeof({moved}) = typeof({name})")
        # Un texte renversé peut rester parmi les autres : on ne sait plus lequel a été refusé.
        refused = f"{name} BETWEEN :vitrine_low AND :vitrine_high"
        left = f"{name} IS NULL" if done and isinstance(high, str) else f"coalesce({refused}, 1)"
        return done + assign(edge, f"{left} AND {name} IS NOT {edge}") > 0

    def _is_category(self, table: str, column: str, filled: int) -> bool:
        """Une clé étrangère, un statut, un oui ou non : seules ses valeurs connues ont un sens."""
        if any(fold(column) == fold(own[0]) for own, _, _ in self._keys[table]):
            return True
        name = quote(column)
        distinct = self._db.execute(
            f"SELECT DISTINCT {name} FROM {quote(table)} WHERE {name} IS NOT NULL"
            f" LIMIT {MAX_CATEGORIES + 1}"
        ).fetchall()
        return 1 < len(distinct) <= min(MAX_CATEGORIES, filled - 1)

    def _delete_hidden_rows(self) -> set[str]:
        """Efface celles qu'aucune autre ne cite, les filles d'abord. Rend les tables touchées."""
        read = {table for table, _ in self._reads}
        queries = {}
        for table in self._tables:
            rows = self._hidden_rows(table)
            if not rows or (rows == "1" and table in read):
                continue
            for child, own, other in self._children(table):
                cited = f"SELECT {_list(own)} FROM {quote(child)}"
                cited += " WHERE " + " AND ".join(f"{quote(name)} IS NOT NULL" for name in own)
                rows += f" AND ({_list(other)}) NOT IN ({cited})"
            queries[table] = f"DELETE FROM {quote(table)} WHERE {rows}"
        touched, before = set(), -1
        for _ in queries:
            if before == self._db.total_changes:
                break
            before = self._db.total_changes
            for table, query in reversed(queries.items()):
                with suppress(sqlite3.OperationalError):
                    if self._db.execute(query, self._state).rowcount:
                        touched.add(table)
        return touched


def _moved(name: str, low: object, high: object, upward: bool) -> str:
    """Le SQL de la nouvelle valeur : un nombre reste un nombre, une date une date."""

    def beyond(value: str, low: str, high: str) -> str:
        if upward:
            return f"{high} + 1 + 2 * ({high} - {value})"
        return f"{low} - 1 - 2 * ({value} - {low})"

    bounds = (name, ":vitrine_low", ":vitrine_high")
    if all(isinstance(bound, str) and _ISO_DAY.match(bound) for bound in (low, high)):
        day = beyond(*(f"julianday(substr({value}, 1, 10))" for value in bounds))
        return f"(date({day}) || substr({name}, 11))"
    mirror = f"vitrine_mirror(CAST({name} AS BLOB))"
    text = f"'{'~' if upward else '-'}' || CAST({mirror} AS TEXT)"
    number = beyond(name, *(b if isinstance(high, int | float) else "0" for b in bounds[1:]))
    return (
        f"CASE typeof({name}) WHEN 'text' THEN {text} WHEN 'blob' THEN {mirror} ELSE {number} END"
    )


def _list(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


@dataclass(frozen=True)
class Secret:
    value: str  # en minuscules, sans espace
    place: str  # table.colonne
    is_word: bool = False  # un seul mot, qui pourrait figurer dans n'importe quelle phrase


class Secrets:
    """Les valeurs de la source que la politique cache, ou peut cacher selon l'utilisateur."""

    def __init__(self, guard: Guard) -> None:
        self._texts: dict[str, str] = {}  # chaque valeur, avec sa place
        self._numbers: dict[float, str] = {}
        # Les longueurs possibles, d'après le début : inutile de chercher chaque texte un à un.
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self._visible = lru_cache(maxsize=4)(_visible_text)  # un fichier de vitrine ne change pas
        self._found = lru_cache(maxsize=128)(self._find)  # l'instruction revient à chaque envoi
        with closing(open_source(guard.db)) as source:
            self.schema, kinds = read_columns(source), read_kinds(source)
            self.places: list[Place] = [  # les colonnes cachées, en entier ou pour certaines lignes
                (table, column)
                for table, columns in self.schema.items()
                if kinds.get(table) in ("table", "virtual")
                for column in columns
                if guard.policy.filters(table) or not guard.policy.shows(table, column)
            ]
            for table, column in self.places:
                self._index(source, table, column, guard.policy.shows(table, column))

    def has_texts(self) -> bool:
        return bool(self._texts)

    def texts_in(self, seen: Any) -> set[Secret]:
        """Les textes cachés qui figurent dans `seen`, quels que soient la casse et les espaces."""
        return set(self._found(flatten(seen)))

    def numbers_in(self, seen: Any) -> set[Secret]:
        """Les nombres de `seen` assez précis pour désigner une valeur d'une colonne cachée."""
        written = (squeeze(text).replace(",", ".") for text in _NUMBER.findall(flatten(seen)))
        found = (Secret(f"{n:.15g}", self._numbers.get(n, "")) for n in map(float, written))
        return {
            s for s in found if s.place and len(s.value.replace(".", "").strip("0")) >= MIN_DIGITS
        }

    def is_in(self, secret: Secret, guard: Guard, state: Mapping[str, Any]) -> bool:
        """Vrai si la vitrine de cet utilisateur montre cette valeur, où que ce soit."""
        return any(secret.value in self._visible(file) for file in guard.snapshot_files(state))

    def _index(self, source: sqlite3.Connection, table: str, column: str, shown: bool) -> None:
        name, place = quote(column), f"{table}.{column}"
        select = f"SELECT {name} FROM {quote(table)} WHERE typeof({name})"
        for (text,) in source.execute(
            f"{select} = 'text' AND length(trim({name})) >= {MIN_LENGTH}"
        ):
            # N'importe quel jour est la date d'une commande d'un autre client.
            if len(value := squeeze(_fold(text))) >= _PREFIX and not (
                shown and DAY.fullmatch(text)
            ):
                self._texts.setdefault(value, place)
                self._lengths[value[:_PREFIX]].add(len(value))
        if not shown:
            numbers = source.execute(f"{select} IN ('integer', 'real')")
            self._numbers |= {number: place for (number,) in numbers}

    def _find(self, spaced: str) -> set[Secret]:
        text = squeeze(spaced)
        pieces = {
            text[start : start + length]
            for start in range(len(text))
            for length in self._lengths.get(text[start : start + _PREFIX], ())
        }
        return {
            Secret(value, self._texts[value], is_word=value.isalpha() and value in spaced)
            for value in pieces & self._texts.keys()
            if _stands_alone(value, spaced)
        }


def flatten(value: Any) -> str:
    """Tous les textes d'une structure, séparés pour que deux cellules n'en forment pas une."""
    if isinstance(value, Mapping):
        return flatten(list(value.items()))
    if isinstance(value, list | tuple):
        return "\0".join(map(flatten, value))
    return _fold(str(value))


def squeeze(text: str) -> str:
    return "".join(text.split())


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _visible_text(file: Path) -> str:
    """Tout un fichier de la vitrine. Les cellules d'une ligne se touchent : un prénom, un nom."""
    with closing(open_source(file)) as snapshot:
        schema, kinds = read_columns(snapshot), read_kinds(snapshot)
        tables = [quote(table) for table in schema if kinds[table] == "table"]
        rows = (row for table in tables for row in snapshot.execute(f"SELECT * FROM {table}"))
        return squeeze(flatten([schema, "\0".join("".join(map(str, row)) for row in rows)]))


def _stands_alone(value: str, text: str) -> bool:
    """Un mot ne compte pas au milieu d'un autre : « disponible » dans « indisponibles »."""
    if not value.isalpha():
        return True
    letters = r"\s*".join(map(re.escape, value))
    return bool(re.search(rf"(?<![^\W\d_]){letters}(?![^\W\d_])", text))
