"""Le brouillon de politique qu'écrit `vitrine init` : une supposition, à relire."""

import json
import re
import sqlite3
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import cache
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import Any

from vitrine.guard.ddl import SourceTable
from vitrine.guard.guard import Guard
from vitrine.guard.plan import make_plan, read_kinds
from vitrine.guard.policy import Policy, Rule
from vitrine.guard.snapshot import Column, Table
from vitrine.guard.source import SourceError, diagnose, open_source, read_columns
from vitrine.guard.sqltext import fold, name_words, quote, written
from vitrine.guard.tidy import AMOUNT
from vitrine.matching import key, literal
from vitrine.text import plain, plural, printable

SAMPLE_ROWS = 100_000
SAMPLE_VALUES = 1_000
_TEXT_TABLES = (".csv", ".tsv", ".txt")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")


@dataclass(frozen=True)
class Draft:
    text: str  # le TOML commenté, qui ne cite aucune valeur d'une colonne écartée
    left_out: list[str]  # les tables et les colonnes écartées
    sent: list[str]  # les valeurs que le modèle recevra d'office, une phrase par colonne


def draft_policy(db: str | Path) -> str:
    """Le texte du brouillon."""
    return make_draft(db).text


def make_draft(db: str | Path) -> Draft:
    with closing(_open(Path(db))) as source:
        try:
            kinds, columns = read_kinds(source), read_columns(source)
            dropped = {name: _table_reason(name, kinds[name], name in columns) for name in kinds}
            hidden = {
                name: _hidden_columns(source, name, columns[name], kinds[name])
                for name in kinds
                if not dropped[name]
            }
        except sqlite3.Error as error:
            raise diagnose(db, error) or SourceError(db, "son schéma est illisible") from error
    rules = {}
    for name, reasons in hidden.items():
        if shown := [column for column in columns[name] if column not in reasons]:
            rules[name] = Rule(columns=shown)
        else:
            dropped[name] = "toutes ses colonnes sont écartées"
    views = make_plan(db, Policy(tables=rules), skip_views=True).views
    for name in [name for name in rules if kinds[name] == "view" and name not in views]:
        dropped[name] = "cette vue a besoin d'une table ou d'une colonne écartée"
        del rules[name]
    # Pour savoir ce qui partira, rien ne vaut d'ouvrir la vitrine et de la décrire.
    with Guard(db, Policy(tables=rules)) as guard:
        tables = {table.name: table for table in guard.describe()}

    blocks, left_out = [header(list(tables))], []
    for name in kinds:
        if dropped[name]:
            blocks.append(hidden_table(name, dropped[name], hidden.get(name, {})))
            left_out.append(name)
        else:
            blocks.append(shown_table(tables[name], hidden[name]))
            left_out += [f"{name}.{column}" for column in hidden[name]]
    sent = list(sent_values(*tables.values()))
    return Draft("\n".join(blocks), left_out, sent)


def _open(db: Path) -> sqlite3.Connection:
    """La base ; ou, devant un tableau, la marche à suivre pour en faire une."""
    try:
        return open_source(db)
    except SourceError as error:
        suffix = db.suffix.lower()
        if not db.is_file() or suffix not in _TEXT_TABLES + _SPREADSHEETS:
            raise
        steps, csv = "Pour en faire une", db
        if suffix in _SPREADSHEETS:
            steps += ", enregistrez chaque feuille au format « CSV UTF-8 », puis"
            csv = db.with_suffix(".csv")
        target = db.with_suffix(".db")
        raise SourceError(
            db,
            f"c'est un tableau, pas une base SQLite. {steps} :\n"
            "  pip install sqlite-utils\n"
            f'  sqlite-utils insert "{target}" "{db.stem}" "{csv}" --csv --sniff\n'
            f'  vitrine init "{target}"\n'
            "Si le CSV n'est pas en UTF-8, ajoutez --encoding cp1252 à la deuxième commande",
        ) from error


def _table_reason(name: str, kind: str, readable: bool) -> str:
    if kind in ("virtual", "shadow"):
        return "table virtuelle" if kind == "virtual" else "annexe d'une table virtuelle"
    if not readable:
        return "illisible, il lui manque une table ou une extension"
    if is_sensitive_table(name):
        return "son nom évoque des rémunérations, des secrets ou la vie privée"
    return ""


def _hidden_columns(
    source: sqlite3.Connection, table: str, columns: list[str], kind: str
) -> dict[str, str]:
    """Les colonnes à écarter, et la raison de chacune."""
    context, reasons = context_of(table, columns), {}
    for column in columns:
        # Une vue peut être très lente, et ses valeurs viennent de tables déjà examinées.
        values = _sample(source, table, column) if kind == "table" else []
        if reason := column_reason(column, values, context):
            reasons[column] = reason
    needs = SourceTable(source, table, Policy.allow_all()).needs if kind == "table" else {}
    while derived := [c for c in needs if c not in reasons and needs[c] & {*map(fold, reasons)}]:
        reasons |= dict.fromkeys(derived, "calculée à partir d'une colonne écartée")
    return reasons


def _sample(source: sqlite3.Connection, table: str, column: str) -> list[str]:
    """Des valeurs distinctes : une maladie rare compte autant qu'un motif courant."""
    start = f"SELECT {quote(column)} COLLATE BINARY AS x FROM {quote(table)} LIMIT {SAMPLE_ROWS}"
    rows = source.execute(
        f"SELECT DISTINCT substr(x, 1, 2000) FROM ({start})"
        f" WHERE typeof(x) NOT IN ('null', 'blob') LIMIT {SAMPLE_VALUES}"
    )
    return [value.strip() for (value,) in rows if value.strip()]


@cache
def section(name: str) -> dict[str, Any]:
    text = files(__package__).joinpath("vocabulary.toml").read_text("utf-8")
    entries: dict[str, Any] = tomllib.loads(text)[name]
    return entries


@cache
def entries(listing: str) -> frozenset[str]:
    return frozenset(plain(entry).strip() for entry in listing.split(",") if entry.strip())


@cache
def pattern(listing: str) -> re.Pattern[str]:
    """Ce qui trouve une expression de la liste dans des mots en minuscules et sans accents."""
    longest_first = sorted(entries(listing), key=lambda entry: (-len(entry), entry))
    choices = [re.sub("[ ']", " ?", entry).replace("*", r"\w*") for entry in longest_first]
    return re.compile(rf"\b(?:{'|'.join(choices) or '(?!)'})s?\b")


def mentions(listing: str, *names: str) -> bool:
    """L'un de ces noms de table ou de colonne contient-il une expression de la liste ?"""
    return any(pattern(listing).search(name_words(name)) for name in names)


_DATE = re.compile(r"(\d{4})[/-]\d\d[/-]\d\d.*|\d\d?[/.-]\d\d?[/.-](\d{4})")
_JSON_KEY = re.compile(r'[{,]\s*"([^"]{1,60})"\s*:')


class Subject(IntEnum):
    """De quoi parle une table. « Origine » est anodin pour un café, pas pour un salarié."""

    THINGS = 0
    UNKNOWN = 1
    PEOPLE = 2
    STAFF = 3


# Les listes de noms de vocabulary.toml : chaque sujet ajoute la sienne aux précédentes.
_NAME_LISTS = ("always", "unless_things", "people", "staff")


@dataclass(frozen=True)
class Context:
    subject: Subject
    personal: bool  # ses lignes décrivent quelqu'un, ou s'y rattachent, comme une commande


def context_of(table: str, columns: Sequence[str]) -> Context:
    words = section("subjects")
    linked = mentions(f"{words['people_tables']}, {words['staff_columns']}", *columns)
    subject = _subject(table, columns, linked)
    return Context(subject, linked or subject >= Subject.PEOPLE)


def _subject(table: str, columns: Sequence[str], linked: bool) -> Subject:
    words = section("subjects")
    kinds = {_kind_by_name(column, Subject.UNKNOWN) for column in columns}
    named = mentions(words["people_tables"], table) or mentions(words["people_columns"], *columns)
    trade = mentions(words["things_tables"], table) or mentions(words["things_columns"], *columns)
    staff = mentions(words["staff_columns"], *columns) or "une rémunération" in kinds
    if mentions(words["staff_tables"], table) or (staff and not trade):
        return Subject.STAFF
    if named:
        return Subject.PEOPLE
    if trade:
        return Subject.THINGS
    # Seules les sortes de données propres aux personnes ont une liste « unless_things ».
    intimate = any("unless_things" in section("kinds")[kind] for kind in kinds if kind)
    return Subject.PEOPLE if linked or intimate else Subject.UNKNOWN


def is_sensitive_table(name: str) -> bool:
    return mentions(section("tables")["hidden"], name)


def column_reason(column: str, values: Sequence[str], context: Context) -> str:
    """Pourquoi écarter cette colonne, dont `values` est un échantillon ; sinon, un texte vide."""
    if kind := _kind_by_name(column, context.subject):
        return f"son nom évoque {kind}"
    is_rating = bool(values) and all(map(AMOUNT.fullmatch, values))  # une « note » sur cinq
    may_be_notes = (context.personal or context.subject > Subject.THINGS) and not is_rating
    if may_be_notes and mentions(section("columns")["notes"], column):
        return "son nom évoque des notes libres"
    if not values:
        return ""
    if shape := _shape(values) or _personal_shape(column, values, context):
        return f"elle semble contenir {shape}"
    is_name = context.subject >= Subject.PEOPLE and mentions(section("columns")["names"], column)
    if kind := _kind_by_values(values, context, one_is_enough=context.personal and not is_name):
        return f"ses valeurs évoquent {kind}"
    return ""


def _kind_by_name(column: str, subject: Subject) -> str:
    name = pattern(section("columns")["harmless"]).sub("/", name_words(column))
    for names in _NAME_LISTS[: subject + 1]:
        for kind, words in section("kinds").items():
            if pattern(words.get(names, "")).search(name):
                return kind
    return ""


def _shape(values: Sequence[str]) -> str:
    for what, shape in section("shapes").items():
        if _share([re.search(shape["pattern"], value) for value in values]) > shape["share"]:
            return what
    return ""


def _personal_shape(column: str, values: Sequence[str], context: Context) -> str:
    """Ce qui n'est sensible que chez des personnes : des phrases, de vieilles dates, des sommes."""
    if context.personal and _share([len(key(value).split()) > 6 for value in values]) > 0.2:
        return "des notes libres"
    if context.subject < Subject.PEOPLE or mentions(section("columns")["ordinary"], column):
        return ""
    years = [int(found[1] or found[2]) for value in values if (found := _DATE.fullmatch(value))]
    if len(years) > len(values) / 2 and median(years) < date.today().year - 18:
        return "des dates de naissance"
    # Un petit entier compte ou classe ; le reste peut être de l'argent.
    sums = [AMOUNT.fullmatch(value) and not re.fullmatch(r"\d{1,3}", value) for value in values]
    return "des rémunérations" if context.subject == Subject.STAFF and _share(sums) > 0.5 else ""


def _kind_by_values(values: Sequence[str], context: Context, one_is_enough: bool) -> str:
    for field in {field for value in values for field in _JSON_KEY.findall(value)}:
        if kind := _kind_by_name(field, context.subject):
            return kind
    if context.subject == Subject.THINGS:
        return ""
    spelled = [(plain(value), key(value)) for value in values]
    for kind, words in section("kinds").items():
        terms, labels = pattern(words.get("terms", "")), entries(words.get("labels", ""))
        telling = [terms.search(text) for _, text in spelled]
        known = [term or whole in labels for term, (whole, _) in zip(telling, spelled, strict=True)]
        # Chez des personnes, un seul « Cancer » suffit ; ailleurs, c'est peut-être un titre.
        if _share(telling) > (0 if one_is_enough else 0.1):
            return kind
        # Un « F » ne dit rien s'il va avec « T » ; avec « H », si.
        if _share(known) > 0.5 or (_share(known) > 0.3 and sum(map(bool, known)) > 1):
            return kind
    return ""


def _share(found: Sequence[object]) -> float:
    return sum(map(bool, found)) / len(found)


HEADER = """\
# Brouillon de politique. C'est une supposition, à relire avant de s'en servir : les colonnes
# sont triées d'après leur nom et un échantillon de leurs valeurs, et des erreurs sont probables.
# Les noms de personnes, notamment, restent visibles.
#
# Ce qui n'est pas listé n'existe pas pour le modèle. Ce qui l'est peut partir chez son
# fournisseur : dans le résultat d'une requête, ou d'office pour les valeurs citées sous chaque
# table. Effacez ces citations avant de partager ce fichier.
#
# Les lignes « clé = valeur » en commentaire sont à remplir : le modèle répond mieux s'il sait ce
# que vos données veulent dire. Un filtre de lignes s'écrit where = "client_id = :client_id".

# Le jour d'où se comptent « hier » et « ce mois-ci », si la base est un export figé.
# today = "{today}"

# Ce qu'un nouveau collègue devrait savoir.
# notes = "Les montants sont en euros, hors taxes."

# Les mots de votre métier, et leur calcul.
# [glossary]
# "client actif" = "a commandé dans les douze derniers mois"
"""


def header(tables: Sequence[str]) -> str:
    text = HEADER.format(today=date.today())
    if not tables:
        return f"{text}\n[tables]\n"
    name = tables[0]
    return (
        f"{text}\n# Quelques vraies questions et leur bonne requête : un bloc par exemple.\n"
        "# [[examples]]\n"
        f"# question = {_string(f'Combien de lignes dans {name} ?')}\n"
        f"# sql = {_string(f'SELECT count(*) FROM {written(name)}')}\n"
    )


def shown_table(table: Table, hidden: Mapping[str, str]) -> str:
    # Jamais "*" : une colonne ajoutée plus tard à la table doit rester cachée.
    lines = [f"[tables.{_key(table.name)}]", _array([column.name for column in table.columns])]
    about = ", ".join(f'{_key(column.name)} = ""' for column in _to_explain(table))
    lines += ['# description = ""', f"# about = {{ {about} }}", *_left_out(hidden)]
    lines += [f"# {_escaped(line)}" for line in sent_values(table)]
    return "\n".join(lines) + "\n"


def hidden_table(name: str, reason: str, hidden: Mapping[str, str]) -> str:
    return "\n".join([f"# {_key(name)} n'est pas en vitrine : {reason}.", *_left_out(hidden), ""])


def _to_explain(table: Table) -> Sequence[Column]:
    """Les colonnes de codes, comme 'R' et 'E' ; à défaut la dernière, pour montrer la forme."""
    coded = [c for c in table.columns if c.values and max(map(len, c.values)) <= 3]
    return coded or table.columns[-1:]


def _left_out(hidden: Mapping[str, str]) -> list[str]:
    return [f"# Écartée : {_key(column)}, {reason}." for column, reason in hidden.items()]


def sent_values(*tables: Table) -> Iterator[str]:
    """Les valeurs que le modèle reçoit sans les avoir demandées, les plus exposées d'abord."""
    columns = {f"{table.name}.{c.name}": c for table in tables for c in table.columns}
    for name, column in columns.items():
        if column.values or column.sample:
            listed = column.values or (column.sample,)
            yield f"Envoyé à chaque question, {name} : {', '.join(map(literal, listed))}."
    for name, column in columns.items():
        if not column.values and column.index and (values := column.index.values):
            yield (
                f"Envoyé si la question y ressemble, {name} : {plural(len(values), 'valeur')}, "
                f"dont {', '.join(map(literal, values[:3]))}."
            )


def _escaped(text: str) -> str:
    """Sans caractère qui puisse terminer un commentaire ou piloter un terminal."""
    return "".join(c if printable(c) == c and c != "\n" else f"\\u{ord(c):04x}" for c in text)


def _string(text: str) -> str:
    return _escaped(json.dumps(text, ensure_ascii=False))


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def _array(columns: list[str]) -> str:
    line = f"columns = [{', '.join(map(_string, columns))}]"
    if len(line) <= 100:
        return line
    return "columns = [\n" + "".join(f"    {_string(column)},\n" for column in columns) + "]"
