"""Ranger la copie : dates ISO, nombres, booléens 0 et 1, libellés sans espaces autour.

Une colonne se juge sur ses valeurs visibles, et sur rien d'autre. Dans le doute, elle reste telle
quelle. Ce qui a été décidé s'écrit dans la copie, en guise de DEFAULT de la colonne.
"""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from vitrine.errors import VitrineError
from vitrine.guard.source import Column
from vitrine.guard.spellings import parse_read
from vitrine.guard.sqltext import fold, quote, unquote, words
from vitrine.guard.survey import PADDING, SAMPLE, Mark, Survey, judge, role_of

__all__ = ["Mark", "ReadError", "Tidier", "read_marks"]
_NAME = r'"(?:[^"]|"")*"'
_NAMES = f"((?:{_NAME}(?:, )?)+)"
_LINK = re.compile(rf"foreign key \({_NAMES}\) references ({_NAME}) \({_NAMES}\)")
# Ce qu'une vue fait d'une colonne, d'après l'expression qui l'entoure. Le premier usage l'emporte.
_USES = {
    "blank": r"[ (]''(?!')(?!\))|nullif",
    "padding": r"[=(] ?'( \w[^']*|[^']*\w +)'",
    "date": r"^(date|time|julian|strf|unix)\w*\((?!.*'unixepoch')|[<>=n] ('\d{4}-|date)",
    "text": r"'|\|\||substr|instr|length",
    "number": "",
}
_OLD = '"vitrine : avant rangement"'


class ReadError(VitrineError):
    """Une ligne `read` ne lit pas une valeur visible."""


def read_marks(connection: sqlite3.Connection, schema: str = "main") -> dict[tuple[str, str], Mark]:
    """Les marques d'une copie, par table et par colonne."""
    marks = {}
    query = f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table' AND sql GLOB '*DEFAULT*'"
    for (table,) in connection.execute(query).fetchall():
        for column in _columns(connection, schema, table):
            if column.default:
                kind, stored, example, unit, doubt, reads = json.loads(unquote(column.default))
                marks[table, column.name] = Mark(kind, (*stored,), example, unit, doubt, (*reads,))
    return marks


def _columns(db: sqlite3.Connection, schema: str, table: str) -> list[Column]:
    return [Column(*row) for row in db.execute(f"PRAGMA {schema}.table_xinfo({quote(table)})")]


class Tidier:
    """Range les tables de la base attachée `vitrine`, avant la création de ses index.

    `schema` donne, par table, son CREATE puis ceux de ses index ; `read`, la ligne d'une colonne.
    """

    def __init__(
        self,
        schema: Mapping[str, list[str]],
        views: Mapping[str, str],
        read: Callable[[str, str], str],
    ) -> None:
        self._read, self._schema, self._uses = read, schema, _uses(views)
        self._viewed = {fold(unquote(word)) for sql in views.values() for word in words(sql)}
        self._links: set[tuple[str, str]] = set()  # les deux bouts de chaque clé étrangère
        # Un nom de table, ou un nom de colonne qui revient, annonce une jointure non déclarée.
        self._names = Counter(name for t in map(fold, schema) for name in (t, t[:-1]))
        for table, (create, *_) in schema.items():
            self._names.update({*map(unquote, re.findall(f"[(,] ?({_NAME})", fold(create)))})
            for own, target, other in _LINK.findall(fold(create)):
                for where, columns in (fold(table), own), (unquote(target), other):
                    self._links |= {(where, unquote(c)) for c in re.findall(_NAME, columns)}

    def run(self, db: sqlite3.Connection, tables: Iterable[str], strict: bool = True) -> set[str]:
        """Renvoie les tables réécrites. Sans `strict`, une ligne `read` en défaut est ignorée."""
        found = {table: [*self._judged(db, table, strict)] for table in tables}
        keys = [column for column in chain(*found.values()) if column.is_stored_key()]
        for column in chain(*found.values()):
            if column.changes() and any(map(column.refers_to, keys)):
                column.held = "elle sert peut-être de clé"
        return {table for table, columns in found.items() if _rewrite(db, table, columns)}

    def _judged(self, db: sqlite3.Connection, table: str, strict: bool) -> Iterator["_Column"]:
        columns = _columns(db, "vitrine", table)
        key = [column for column in columns if column.key_rank]
        for source in columns:
            name, read = fold(source.name), self._read(table, source.name)
            role, is_link = role_of(source.name, source.type), (fold(table), name) in self._links
            if (is_link or key == [source]) and role not in ("date", "moment"):
                role = "key"
            column = _Column(db, table, source, role or "link" * (self._names[name] > 1), strict)
            if read != "stored":
                column.look(read)
            if (mark := column.mark()) and mark.tidied:
                column.held = self._why_hold(column, mark, is_link and not read)
            yield column

    def _why_hold(self, column: "_Column", mark: Mark, is_link: bool) -> str:
        """Ce qui, dans le schéma, compte sur l'écriture d'origine de cette colonne."""
        if fold(column.table) in self._viewed:
            for use, view in self._uses.get(fold(column.source.name), {}).items():
                if not _survives(use, mark):
                    return f"la vue « {view} » compte sur son écriture"
        if is_link and mark.stored != ("blank",):  # l'autre bout peut être dans un autre fichier
            return "elle sert de clé"
        indexes = self._schema[column.table][1:]
        is_unique = any("UNIQUE" in sql and column.name in sql for sql in indexes)
        may_identify = mark.kind == "label" and (is_unique or column.role in ("key", "code"))
        if (column.source.key_rank or may_identify) and column.would_merge():
            return "des lignes y perdraient leur clé"
        return ""


@dataclass
class _Column:
    """Une colonne de la copie, le temps de la juger."""

    db: sqlite3.Connection
    table: str
    source: Column
    role: str
    strict: bool
    survey: Survey | None = None
    texts: set[str] = field(default_factory=set)  # ceux de son échantillon
    held: str = ""  # pourquoi elle reste telle quelle, alors qu'on saurait la ranger

    @property
    def name(self) -> str:
        return quote(self.source.name)

    def look(self, read: str) -> None:
        """Une colonne propre ne coûte qu'un parcours, fait par SQLite."""
        values = self._distinct(limit=SAMPLE).fetchall()
        self.texts = {value for value in values if isinstance(value, str) and value}
        told = Survey(parse_read(read), told=True) if read else None
        self.survey = told.add(values) if told else judge(values, self.role)
        for unusual in self._unusual(values) if len(values) == SAMPLE and not self.survey else ():
            values += (more := self._distinct(unusual, SAMPLE).fetchall())
            self.survey = judge(values, self.role) if more else None
            if self.survey or len(more) < SAMPLE:
                break
        if self.survey and len(values) >= SAMPLE and self.survey.is_open():
            with closing(self._distinct()) as rest:
                while self.survey.is_open() and (more := rest.fetchmany(20 * SAMPLE)):
                    self.survey.add(more)

    def mark(self) -> Mark | None:
        if not self.survey or not (mark := self.survey.verdict()):
            return None
        if self.held and mark.tidied:
            mark = mark._replace(doubt=self.held, reads=("stored",))
        if mark.doubt and self.survey.told and self.strict:
            raise ReadError(
                f"Politique : la ligne read de « {self.table}.{self.source.name} » ne convient "
                f"pas, car {mark.why}. Écrivez {mark.lines(self.source.name)}."
            )
        return None if mark.kind == "label" and mark.doubt else mark

    def changes(self) -> bool:
        """Va-t-on, de nous-mêmes, réécrire ses textes ?"""
        mark = self.mark() if self.survey and not self.survey.told and self.texts else None
        return bool(mark and mark.tidied and mark.stored != ("blank",))

    def is_stored_key(self) -> bool:
        """Une clé en texte qui le restera. « 7 » ne compte pas : SQLite le retrouve depuis 7."""
        is_key = self.role in ("key", "code") or self.source.key_rank or self.held
        has_texts = not all(re.fullmatch(r"[1-9]\d*", text) for text in self.texts)
        return bool(is_key) and has_texts and not ((mark := self.mark()) and mark.tidied)

    def refers_to(self, key: "_Column") -> bool:
        """Une jointure non déclarée perdrait-elle ses lignes si l'on ne rangeait que ce côté ?"""
        if self.survey and self.survey.read.kind == "label":
            joined = f"{self.name} IN (SELECT {key.name} FROM vitrine.{quote(key.table)})"
            return bool(key.held and self._distinct(f"{self._padded()} AND {joined}", 1).fetchall())
        is_measure = self.role in ("quantity", "boolean") or key.table == self.table
        return not is_measure and self.texts <= key.texts

    def would_merge(self) -> bool:
        """Deux clés distinctes n'en feraient-elles plus qu'une, ou NULL ?"""
        if self.survey:
            self.survey.add(self._distinct())
        before, after = (f"count(DISTINCT {v} COLLATE NOCASE)" for v in (self.name, self.cleaned()))
        is_key = "1" if self.source.key_rank else f"{before} = count({self.name})"
        return bool(self._select(f"{is_key} AND {before} > {after}").fetchall()[0][0])

    def cleaned(self) -> str:
        """Le SQL qui donne sa valeur rangée. Python, qui coûte cher, est le dernier recours."""
        name, function = self.name, f"tidy_{self.source.position}"
        if not self.survey or self.survey.read.kind == "label":
            return f"iif(typeof({name}) = 'text', trim({name}, '{PADDING}'), {name})"
        [(encoding,)] = self.db.execute("PRAGMA encoding")
        self.db.create_function(function, 1, clean := self.survey.cleaner(encoding))
        truths = {text: clean(text) for text in self.texts if self.survey.read.kind == "boolean"}
        known = (f"WHEN {name} = '{t}' THEN {n}" for t, n in truths.items() if n is not None)
        # Un texte passe en octets : mal encodé, il n'arriverait pas jusqu'à la fonction.
        raw = f"CASE typeof({name}) WHEN 'text' THEN CAST({name} AS BLOB) WHEN 'blob' THEN 'BLOB'"
        quick = f"WHEN {name} IS NULL THEN NULL {' '.join(known)} {self.survey.in_sql(name)}"
        return f"CASE {quick} ELSE {function}({raw} ELSE {name} END) END"

    def redeclared(self, create: str, mark: Mark) -> str:
        """Le même CREATE TABLE, où elle a son nouveau type et sa marque."""
        kind = None
        if self.survey and mark.tidied and mark.kind != "label":  # sans NOT NULL, pour les vides
            kind = f" {self.survey.declared()}"
            kind = kind.replace("INTEGER", "INT") if self.source.key_rank else kind  # pas un rowid
        default = quote(json.dumps(mark), "'")
        old = rf"([(,] ?{re.escape(self.name)})((?: (?:{_NAME}|INTEGER|REAL|TEXT|BLOB|NOT NULL))*)"
        return re.sub(old, lambda m: f"{m[1]}{kind or m[2]} DEFAULT {default}", create, count=1)

    def _unusual(self, values: list[Any]) -> Iterator[str]:
        """Les conditions qui trouvent les valeurs d'une autre allure que celles-ci."""
        if not self.texts:
            if self.source.key_rank != 1 or self.source.type.upper() != "INTEGER":
                yield f"{self.name} >= ''"  # pour SQLite, tout texte vient après tout nombre
            return
        shapes = sorted({re.sub(r"\d", "?", str(value)) for value in values})
        if len(shapes) <= 3 and all(re.fullmatch("[-? :.]+", shape) for shape in shapes):
            others = " AND ".join(f"{self.name} NOT GLOB '{shape}'" for shape in shapes)
            yield f"({self.name} < '0001-' OR {others})"  # MySQL écrit 0000-00-00
        yield self._padded()

    def _padded(self) -> str:
        name = self.name  # trim() est lent : on regarde d'abord les deux bouts
        ends = " OR ".join(
            f"{end} NOT BETWEEN '!' AND '~'" for end in (name, f"substr({name}, -1)")
        )
        is_longer = f"length({name}) > length(trim({name}, '{PADDING}'))"
        return f"({ends}) AND typeof({name}) = 'text' AND {is_longer}"

    def _distinct(self, where: str = "1", limit: int = -1) -> sqlite3.Cursor:
        tail = f"WHERE {where} AND {self.name} IS NOT NULL LIMIT {limit}"
        cursor = self._select(f"DISTINCT {self.name} COLLATE BINARY", tail)
        cursor.row_factory = lambda _, row: row[0]
        return cursor

    def _select(self, what: str, tail: str = "") -> sqlite3.Cursor:
        return self.db.execute(f"SELECT {what} FROM vitrine.{quote(self.table)} {tail}")


def _rewrite(db: sqlite3.Connection, table: str, columns: list[_Column]) -> bool:
    """Recopie la table en rangeant ses colonnes, et recommence si une valeur change un jugement."""
    if not any(column.mark() for column in columns):
        return False
    query = "SELECT sql FROM vitrine.sqlite_master WHERE type = 'table' AND name = ?"
    [(original,)] = db.execute(query, (table,))
    new = f"vitrine.{quote(table)}"
    db.execute("PRAGMA legacy_alter_table = ON")  # les clés étrangères ne suivent pas l'ancienne
    db.execute(f"ALTER TABLE {new} RENAME TO {_OLD}")
    rowid = [name for name in ("rowid", "oid", "_rowid_") if quote(name) not in fold(original)]
    rowid = [] if "WITHOUT ROWID" in original.rpartition(")")[2] else rowid[:1]
    targets, before = ", ".join(rowid + [column.name for column in columns]), None
    while before != (settings := [c.survey and c.survey.settings() for c in columns]):
        before, create, values = settings, original, [*rowid]
        for column in columns:
            if mark := column.mark():
                create = column.redeclared(create, mark)
            values.append(column.cleaned() if mark and mark.tidied else column.name)
        db.execute(f"DROP TABLE IF EXISTS {new}")
        db.execute(create.replace("CREATE TABLE ", "CREATE TABLE vitrine.", 1))
        db.execute(f"INSERT INTO {new} ({targets}) SELECT {', '.join(values)} FROM vitrine.{_OLD}")
    db.execute(f"DROP TABLE vitrine.{_OLD}")
    return True


def _uses(views: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Pour chaque nom de colonne, ce que les vues en font, et une vue qui le fait."""
    if not views:
        return {}
    from sqlglot import ErrorLevel, exp, parse_one  # lent à charger

    passing = (exp.Select, exp.Alias, exp.Ordered, exp.Group, exp.Distinct, exp.Window)
    wrappers = (exp.Paren, exp.TsOrDsToTimestamp, exp.Coalesce, exp.Min, exp.Max, exp.Count)
    uses: dict[str, dict[str, str]] = defaultdict(dict)
    for view, sql in [*views.items()] * 3:  # un usage remonte d'alias en alias, d'une vue à l'autre
        tree = parse_one(sql, read="sqlite", error_level=ErrorLevel.IGNORE)
        for named in tree.find_all(exp.Schema, exp.TableAlias):  # v (a, b) AS SELECT x, y
            query = named.parent and (named.parent.expression or named.parent.this)
            names = named.expressions or named.args.get("columns") or ()
            for name, select in zip(names, getattr(query, "selects", ()), strict=False):
                uses[fold(select.alias_or_name)] |= uses[fold(name.name)]
        for column in tree.find_all(exp.Column):
            node: Any = column.parent
            while isinstance(node, wrappers) and "'" not in node.sql():
                node = node.parent
            found, is_test = uses[fold(column.name)], isinstance(node, exp.Predicate)
            if isinstance(node, exp.Alias):
                found |= uses[fold(node.alias)]
            elif not isinstance(node, passing) and (not is_test or node.find(exp.Literal)):
                text = node.sql("sqlite").lower()
                found[next(use for use, form in _USES.items() if re.search(form, text))] = view
    return uses


def _survives(use: str, mark: Mark) -> bool:
    """Cet usage garde-t-il son sens une fois la colonne rangée ?"""
    if mark.kind == "label":
        return use != "padding"
    if mark.stored == ("blank",):
        return use != "blank"
    if mark.kind == "boolean":
        return use == "number" and "-1/0" not in mark.stored
    return mark.kind.startswith(use)
