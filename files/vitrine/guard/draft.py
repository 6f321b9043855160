"""Le brouillon de politique qu'écrit `vitrine init`.

C'est une liste blanche : il montre ce qu'il reconnaît comme anodin, et laisse le reste à décider.
"""

import re
import sqlite3
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, auto
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from vitrine.errors import VitrineError, suggest
from vitrine.guard.ddl import SourceTable
from vitrine.guard.guard import Guard
from vitrine.guard.plan import make_plan
from vitrine.guard.policy import Policy, Rule
from vitrine.guard.snapshot import Table, read_lines
from vitrine.guard.source import (
    SourceError,
    diagnose,
    foreign_keys,
    open_source,
    primary_key,
    read_columns,
    read_kinds,
)
from vitrine.guard.spellings import amounts
from vitrine.guard.sqltext import fold, name_words, quote, written
from vitrine.matching import key, literal, plain_words
from vitrine.storage import read_text
from vitrine.text import plain, plural, toml_comment, toml_key, toml_text

MAX_COLUMNS = 500  # par table
SAMPLE_ROWS = 100_000
SAMPLE_VALUES = 1_000
UNKNOWN = "nom inconnu, ou qui n'est pas anodin dans toute table"
HEADER = """\
# Brouillon de politique, à relire : ce qui est listé peut partir chez le fournisseur du modèle,
# noms de personnes compris. Ce qui est en commentaire n'existe pas pour le modèle : retirez le #
# d'une colonne pour la montrer. Effacez les lignes « Envoyé » avant de partager ce fichier.

# Le jour d'où se comptent « hier » et « ce mois-ci », si la base est un export figé.
# today = "{today}"

# Ce qu'un nouveau collègue devrait savoir.
# notes = "Les montants sont en euros, hors taxes."

# Les mots de votre métier, et leur calcul.
# [glossary]
# "client actif" = "a commandé dans les douze derniers mois"

# Quelques vraies questions et leur bonne requête : un bloc par exemple.
# [[examples]]
# question = {question}
# sql = {sql}

[tables]
"""
_DATE = re.compile(r"(\d{4})[/-]\d\d[/-]\d\d.*|\d\d?[/.-]\d\d?[/.-](\d{4})")
_JSON_KEY = re.compile(r'[{,]\s*"([^"]{1,60})"\s*:')


class Draft(NamedTuple):
    text: str  # le TOML commenté, qui ne cite aucune valeur d'une colonne écartée
    undecided: list[str]  # ce que le propriétaire doit décider, une phrase par table
    sent: list[str]  # les valeurs que le modèle recevra d'office, une phrase par colonne


@dataclass
class Block:
    """Une table du brouillon."""

    name: str
    columns: dict[str, str]  # pour chacune, pourquoi elle est écartée ; rien si elle est montrée
    closed: str = ""  # pourquoi toute la table l'est
    rows: list[str] = field(default_factory=list)  # son `where` ou son `follows`

    @property
    def shown(self) -> list[str]:
        return [column for column, reason in self.columns.items() if not reason]


def draft_policy(db: str | Path) -> str:
    """Le texte du brouillon."""
    return make_draft(db).text


def make_draft(db: str | Path, users: str | None = None) -> Draft:
    """Avec `users`, la table des utilisateurs, chacun ne voit que ses lignes."""
    with closing(_open(Path(db))) as source:
        try:
            kinds, schema = read_kinds(source), read_columns(source)
            blocks = {name: _judge(source, name, kind, schema) for name, kind in kinds.items()}
            # Tant qu'aucune ligne n'est filtrée : un format se juge mieux sur toutes.
            tables = _describe(db, blocks, kinds)
            if users:
                _filter_rows(source, {n: blocks[n] for n in tables if kinds[n] != "view"}, users)
                _buildable(db, blocks, kinds)
        except sqlite3.Error as error:
            raise diagnose(db, error) or SourceError(db, "son schéma est illisible") from error
    shown = [table for table in tables.values() if not blocks[table.name].closed]
    first = shown[0].name if shown else "ma_table"
    header = HEADER.format(
        today=date.today(),
        question=toml_text(f"Combien de lignes dans {first} ?"),
        sql=toml_text(f"SELECT count(*) FROM {written(first)}"),
    )
    return Draft(
        "\n".join([header, *(_write(block, tables.get(name)) for name, block in blocks.items())]),
        [line for name, block in blocks.items() for line in _undecided(block, tables.get(name))],
        [line for table in shown if not blocks[table.name].rows for line in _sent_values(table)],
    )


def _open(db: Path) -> sqlite3.Connection:
    """La base ; ou, devant un tableau, la marche à suivre pour en faire une."""
    try:
        return open_source(db)
    except SourceError as error:
        suffix, sheets = db.suffix.lower(), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
        if not db.is_file() or suffix not in (".csv", ".tsv", ".txt", *sheets):
            raise
        steps, csv = "Pour en faire une", db
        if suffix in sheets:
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


def _describe(db: str | Path, blocks: dict[str, Block], kinds: dict[str, str]) -> dict[str, Table]:
    """Pour savoir ce qui partira, rien ne vaut d'ouvrir la vitrine et de la décrire."""
    with Guard(db, _buildable(db, blocks, kinds)) as guard:
        return {table.name: table for table in guard.describe()}


def _buildable(db: str | Path, blocks: dict[str, Block], kinds: dict[str, str]) -> Policy:
    """La politique de ces blocs, une fois écartées les vues qu'elle ne permet pas de recréer."""
    rules = {name: Rule(columns=b.shown) for name, b in blocks.items() if not b.closed}
    views = make_plan(db, Policy(tables=rules), skip_views=True).views
    for name in [name for name in rules if kinds[name] == "view" and name not in views]:
        blocks[name].closed = "cette vue a besoin d'une table ou d'une colonne écartée"
        del rules[name]
    return Policy(tables=rules)


def _filter_rows(source: sqlite3.Connection, blocks: dict[str, Block], users: str) -> None:
    """Filtre la table des utilisateurs, puis ses filles de proche en proche. Ferme les autres."""
    root = next((name for name in blocks if fold(name) == fold(users)), None)
    if not root:
        raise VitrineError(f"--users : « {users} » n'est pas en vitrine.{suggest(users, blocks)}")
    if not (own := _key_of(source, blocks[root])):
        raise VitrineError(f"--users : « {root} » n'a pas de clé d'une seule colonne.")
    parameter = "_".join([*plain_words(name_words(root)), "id"])
    blocks[root].rows = [f"where = {toml_text(f'{written(own)} = :{parameter}')}"]
    reached, links = [blocks[root]], defaultdict[str, list[tuple[str, str, str]]](list)
    for parent in reached:  # un parcours en largeur : la liste s'allonge en chemin
        for child in (block for block in blocks.values() if block.name not in (root, parent.name)):
            found = _links(source, child, parent)
            reached += [child] * (bool(found) and not links[child.name])
            links[child.name] += [(own, key, parent.name) for own, key in found]
    followers = defaultdict[str, list[Block]](list)
    for block in (block for block in blocks.values() if block.name != root):
        # Entre `user_id` et `moderator_id`, le nom tranche. Sinon, c'est au propriétaire.
        ways = [way for way in links[block.name] if _names(way[0], root)] or links[block.name]
        lines = [f"follows = {{ {toml_key(own)} = {toml_text(key)} }}" for own, key, _ in ways]
        block.rows = lines or ['where = "TRUE"']
        if not ways:
            block.closed = f"rien ne la relie à {root}, et chacun en lirait toutes les lignes"
        elif ways[1:]:
            block.closed = f"plusieurs liens mènent à {root} : ne gardez que le bon follows"
        else:
            followers[ways[0][2]].append(block)
    closed = [block for block in reached if block.closed]
    for parent in closed:  # de même : fermer une table ferme celles qui la suivent
        for block in followers[parent.name]:
            block.closed = f"elle suit {parent.name}, qui reste à décider"
            closed.append(block)


def _key_of(source: sqlite3.Connection, block: Block) -> str:
    found = primary_key(source, block.name) or [c for c in block.columns if fold(c) == "id"]
    return found[0] if len(found) == 1 else ""


def _links(source: sqlite3.Connection, child: Block, parent: Block) -> list[tuple[str, str]]:
    """Les colonnes qui désignent le parent : clés étrangères, `client_id` ou `id_client`."""
    declared, key = foreign_keys(source, child.name), _key_of(source, parent)
    found = [
        (own[0], ".".join([parent.name, *other]))
        for own, target, other in declared
        if len(own) == 1 and fold(target) == fold(parent.name)
    ]
    free = [c for c in child.columns if key and all(own != (c,) for own, *_ in declared)]
    return found + [(c, f"{parent.name}.{key}") for c in free if _names(c, parent.name)]


def _names(column: str, table: str) -> bool:
    return {*plain_words(name_words(column))} == {*plain_words(name_words(table)), "id"}


class Subject(Enum):
    """De quoi parle une table. « Origine » est anodin pour un café, pas pour un salarié."""

    THINGS = auto()
    UNKNOWN = auto()
    PEOPLE = auto()
    STAFF = auto()


class Context(NamedTuple):
    subject: Subject
    personal: bool  # ses lignes décrivent quelqu'un, ou s'y rattachent, comme une commande


def context_of(table: str, columns: Sequence[str]) -> Context:
    def named(listing: str, *names: str) -> bool:
        return _mentions(_words()["subjects"][listing], *names)

    trade = named("things_tables", table) or named("things_columns", *columns)
    staff = named("staff_columns", *columns) or "une rémunération" in map(_kind_of, columns)
    linked = staff or named("people_tables", *columns)
    if named("staff_tables", table) or (staff and not trade):
        return Context(Subject.STAFF, True)
    if named("people_tables", table) or named("people_columns", *columns) or (linked and not trade):
        return Context(Subject.PEOPLE, True)
    return Context(Subject.THINGS if trade else Subject.UNKNOWN, linked)


def _judge(
    source: sqlite3.Connection, table: str, kind: str, schema: dict[str, list[str]]
) -> Block:
    columns = schema.get(table, [])
    if kind in ("virtual", "shadow") or not columns:
        return Block(table, {}, "elle est virtuelle ou illisible")
    if len(columns) > MAX_COLUMNS:
        return Block(table, {}, f"init ne juge pas une table de plus de {MAX_COLUMNS} colonnes")
    if _mentions(_words()["subjects"]["hidden_tables"], table):
        reason = "son nom évoque des rémunérations, des secrets ou la vie privée"
        return Block(table, dict.fromkeys(columns, ""), reason)
    keys = [own for own, target, _ in foreign_keys(source, table) if not _kind_of(target)]
    keys.append(primary_key(source, table))
    block, context = Block(table, {}), context_of(table, columns)
    for column in columns:
        reason = name_reason(column, context)
        if reason == UNKNOWN and ((column,) in keys or _names_a_table(column, schema)):
            reason = ""
        # Une vue peut être très lente, et ses valeurs viennent de tables déjà examinées.
        if not reason and kind == "table":
            reason = values_reason(column, _sample(source, table, column), context)
        block.columns[column] = reason
    needs = SourceTable(source, table, Policy.allow_all()).needs if kind == "table" else {}
    while derived := [
        c for c in needs if c in block.shown and needs[c] - {*map(fold, block.shown)}
    ]:
        block.columns |= dict.fromkeys(derived, "calculée à partir d'une colonne écartée")
    block.closed = "" if block.shown else "aucune de ses colonnes n'est reconnue"
    return block


def _names_a_table(column: str, schema: dict[str, list[str]]) -> bool:
    """`serre_id` est une clé s'il y a une table `serres`, même sans que la base le déclare."""
    words = plain_words(name_words(column))
    rest = [word for word in words if word != "id"]
    return rest != words and any(rest == plain_words(name_words(table)) for table in schema)


def name_reason(column: str, context: Context) -> str:
    """Pourquoi ce nom n'est pas anodin ; sinon, un texte vide."""
    if kind := _kind_of(column):
        return f"son nom évoque {kind}"
    harmless = _harmless(context.subject == Subject.THINGS)
    links = _words()["harmless"]["links"].split()
    words = [
        word for word in name_words(column).split() if not word.isdigit() and word not in links
    ]
    # name_words perd les lettres d'un autre alphabet : un tel nom n'est pas reconnu.
    is_known = words and plain(column).isascii() and all(map(harmless.fullmatch, words))
    return "" if is_known else UNKNOWN


@cache
def _harmless(things: bool) -> re.Pattern[str]:
    """Un mot de la liste blanche, ou deux ou trois collés : « datecommande »."""
    lists = _words()["harmless"]
    words = plain(f"{lists['anywhere']} {lists['things'] * things}").split()
    parts = [word for word in words if len(word) > 2 or word == "id"]
    return re.compile(rf"({'|'.join(words)})[sx]?|(({'|'.join(parts)})s?){{2,3}}")


def _kind_of(name: str) -> str:
    kinds = _words()["kinds"]
    return next((kind for kind in kinds if _mentions(kinds[kind]["names"], name)), "")


def _sample(source: sqlite3.Connection, table: str, column: str) -> list[str]:
    """Des valeurs distinctes : une maladie rare compte autant qu'un motif courant."""
    start = f"SELECT {quote(column)} COLLATE BINARY AS x FROM {quote(table)} LIMIT {SAMPLE_ROWS}"
    rows = source.execute(
        f"SELECT DISTINCT substr(x, 1, 2000) FROM ({start})"
        f" WHERE typeof(x) NOT IN ('null', 'blob') LIMIT {SAMPLE_VALUES}"
    )
    return [value.strip() for (value,) in rows if value.strip()]


def values_reason(column: str, values: Sequence[str], context: Context) -> str:
    """Ce que cet échantillon a de sensible, sous un nom anodin ; sinon, un texte vide."""
    if not values:
        return ""
    if shape := _shape(values) or _personal_shape(column, values, context):
        return f"elle semble contenir {shape}"
    fields = {field for value in values for field in _JSON_KEY.findall(value)}
    if any(name_reason(field, context) for field in fields):
        return "son JSON a des clés qui ne sont pas toutes anodines"
    if context.subject == Subject.THINGS:
        return ""
    # Chez des personnes, un seul « Cancer » suffit ; ailleurs, c'est peut-être un titre.
    one_is_enough = context.personal and not _mentions(_words()["columns"]["names"], column)
    spelled = [(plain(value), key(value)) for value in values]
    for kind, words in _words()["kinds"].items():
        terms, labels = _pattern(words.get("terms", "")), _entries(words.get("labels", ""))
        telling = [terms.search(text) for _, text in spelled]
        known = [term or whole in labels for term, (whole, _) in zip(telling, spelled, strict=True)]
        # Un « F » ne dit rien s'il va avec « T » ; avec « H », si.
        dominant = _share(known) > (0.3 if sum(map(bool, known)) > 1 else 0.5)
        if dominant or _share(telling) > (0 if one_is_enough else 0.1):
            return f"ses valeurs évoquent {kind}"
    return ""


def _shape(values: Sequence[str]) -> str:
    for what, shape in _words()["shapes"].items():
        if _share([re.search(shape["pattern"], value) for value in values]) > shape["share"]:
            return str(what)
    return ""


def _personal_shape(column: str, values: Sequence[str], context: Context) -> str:
    """Ce qui n'est sensible que chez des personnes : des phrases, de vieilles dates, des sommes."""
    lists = _words()["columns"]
    lengths = [sum(map(str.isalpha, key(value).split())) for value in values]
    are_notes = any(lengths) and _mentions(lists["notes"], column)  # sauf une note sur cinq
    if context.personal and (are_notes or _share([length > 6 for length in lengths]) > 0.2):
        return "des notes libres"
    if context.subject in (Subject.THINGS, Subject.UNKNOWN) or _mentions(lists["ordinary"], column):
        return ""
    years = [int(found[1] or found[2]) for value in values if (found := _DATE.fullmatch(value))]
    if len(years) > len(values) / 2 and median(years) < date.today().year - 18:
        return "des dates de naissance"
    # Un petit entier compte ou classe ; le reste peut être de l'argent.
    sums = [amounts(value)[0] and not re.fullmatch(r"\d{1,3}", value) for value in values]
    return "des rémunérations" if context.subject == Subject.STAFF and _share(sums) > 0.5 else ""


def _share(found: Sequence[object]) -> float:
    return sum(map(bool, found)) / len(found)


@cache
def _words() -> dict[str, Any]:
    return tomllib.loads(read_text(Path(__file__).with_name("vocabulary.toml")))


@cache
def _entries(listing: str) -> frozenset[str]:
    return frozenset(plain(entry).strip() for entry in listing.split(",") if entry.strip())


@cache
def _pattern(listing: str) -> re.Pattern[str]:
    """Ce qui trouve une expression de la liste dans des mots en minuscules et sans accents."""
    longest_first = sorted(_entries(listing), key=lambda entry: (-len(entry), entry))
    choices = [re.sub("[ ']", " ?", entry).replace("*", r"\w*") for entry in longest_first]
    return re.compile(rf"\b(?:{'|'.join(choices) or '(?!)'})s?\b")


def _mentions(listing: str, *names: str) -> bool:
    return any(_pattern(listing).search(name_words(name)) for name in names)


def _write(block: Block, table: Table | None) -> str:
    """Jamais "*" : une colonne ajoutée plus tard à la table doit rester cachée."""
    lines = [f"[tables.{toml_key(block.name)}]", "columns = ["]
    for name, reason in block.columns.items():
        lines.append(
            f"    # {toml_text(name)},  # {reason}" if reason else f"    {toml_text(name)},"
        )
    lines += ["]", *block.rows]
    if table:
        reads = read_lines([table]).get(table.name, {})
        lines += [f"read.{toml_key(column)} = {toml_text(how)}" for column, how in reads.items()]
        for column in table.columns:
            if column.mark and not column.mark.tidied:
                lines.append(f"# À décider, {toml_comment(column.mark.why)} :")
                lines += [
                    f"# read.{toml_key(column.name)} = {toml_text(r)}" for r in column.mark.reads
                ]
    if block.closed or not table:
        lines = [
            f"À décider : {toml_comment(block.closed)}.",
            *(lines if block.columns else lines[:1]),
        ]
        return "".join(f"# {line}\n" for line in lines)
    # À expliquer : les colonnes de codes, comme 'R' et 'E' ; à défaut la dernière, pour la forme.
    coded = [c for c in table.columns if c.values and max(map(len, c.values)) <= 3]
    about = ", ".join(f'{toml_key(column.name)} = ""' for column in coded or table.columns[-1:])
    lines += ['# description = ""', f"# about = {{ {about} }}"]
    lines += [f"# {toml_comment(line)}" for line in _sent_values(table) if not block.rows]
    return "\n".join(lines) + "\n"


def _undecided(block: Block, table: Table | None) -> Iterator[str]:
    if block.closed or not table:
        yield f"{block.name}, en entier : {block.closed}"
        return
    if hidden := [column for column, reason in block.columns.items() if reason]:
        yield f"{block.name} : {', '.join(hidden)}"
    for column in table.columns:
        if column.mark and not column.mark.tidied:
            yield f"{block.name}.{column.name}, son format : {column.mark.why}"


def _sent_values(table: Table) -> Iterator[str]:
    """Les valeurs que le modèle reçoit sans les avoir demandées."""
    for column in table.columns:
        name = f"{table.name}.{column.name}"
        if column.values:
            yield f"Envoyé à chaque question, {name} : {', '.join(map(literal, column.values))}."
        elif column.index and (values := column.index.values):
            yield (
                f"Envoyé si la question y ressemble, {name} : {plural(len(values), 'valeur')}, "
                f"dont {', '.join(map(literal, values[:3]))}."
            )
