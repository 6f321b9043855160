"""Une colonne lue dans un format qu'elle n'a pas : ambigu, jamais rangé, ou celui de la source."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from sqlglot import exp

from vitrine.advice.query import (
    KEEPERS,
    Advice,
    Place,
    Query,
    find_name,
    function_name,
    sources,
    sql_of,
    sql_on,
    user_of,
)
from vitrine.guard.replies import Failed, QueryError
from vitrine.guard.spellings import dates
from vitrine.guard.sqltext import quote, written
from vitrine.guard.tidy import Mark
from vitrine.matching import is_quotable, literal
from vitrine.text import shorten

SAMPLE_ROWS = 200
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?")
SAME_KIND = (*KEEPERS, exp.Min, exp.Max)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Sum, exp.Avg, exp.Round, exp.Abs)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Ordered, exp.Min, exp.Max)
_SHOWING = (exp.Select, exp.Alias, exp.Count, exp.Distinct, exp.Group, exp.GroupConcat)
ISO = re.compile(r"\d{4}(-\d\d(-\d\d( \d\d(:\d\d){0,2}(\.\d+)?)?)?)?")
_YEAR_LAST = re.compile(r"([\d%_]{1,2}[/.-]){1,2}\d{4}\b.*")
_QUANTITY = re.compile(r"(?P<number>(0|[1-9]\d*)(\.\d+(?= ))?)(?P<unit>\D*)")  # ni 007, ni 5.30
_CUT_SHORT = re.compile(r"\s*-?\d+([\s,]\d+)+(\.\d+)?\D*")  # SQLite lit 1 dans '1 234,50'
_FORMS = {
    "date": "des dates AAAA-MM-JJ",
    "datetime": "des dates AAAA-MM-JJ HH:MM:SS",
    "time": "des heures HH:MM, avec leurs secondes si elles en ont",
    "number": "des nombres",
    "boolean": "0 ou 1",
    "label": "des textes sans espaces autour",
}
# Dans AAAA-MM-JJ HH:MM:SS, où commence et où finit chaque champ.
_STARTS, _ENDS = (1, 3, 6, 9, 11, 12, 15, 18), (4, 7, 8, 10, 13, 16)


def compared_with(value: exp.Expr) -> list[exp.Expr]:
    use = value.parent
    if isinstance(use, exp.Case) and value.arg_key == "this":
        return [branch.this for branch in use.args["ifs"]]
    others = use.iter_expressions() if isinstance(use, exp.Predicate) else ()
    return [other for other in others if other is not value]


def _marked(query: Query) -> Iterator[tuple[exp.Column, Place, Mark]]:
    for column in query.find(exp.Column) if query.catalog.marks else []:
        for place in query.places(column, SAME_KIND):
            if place in query.catalog.marks:
                yield column, place, query.catalog.marks[place]


def ambiguous_uses(query: Query) -> Iterator[Advice]:
    """'03/04/2025' s'affiche et se compte, mais ne se trie, ne se compare ni ne se calcule."""
    used = [
        (place, mark)
        for column, place, mark in _marked(query)
        if not mark.tidied and _is_interpreted(query, user_of(column, KEEPERS))
    ]
    for place, mark in [*used, *_joined_by_name(query)]:
        yield Advice(
            f"Le format de {place} est incertain{example_of(place, mark.example)} : on ne peut "
            "ni la trier, ni la comparer, ni calculer dessus. Rappelez l'outil pour l'afficher "
            "telle quelle, ou répondez que la politique doit d'abord dire : "
            + mark.lines(place.column)
        )


def _joined_by_name(query: Query) -> Iterator[tuple[Place, Mark]]:
    """USING et NATURAL comparent sans l'écrire : ici, une colonne ambiguë à une autre, propre."""
    doubtful = {place: mark for place, mark in query.catalog.marks.items() if not mark.tidied}
    for join in query.find(exp.Join) if doubtful else []:
        tables = [*filter(None, map(query.table, sources(join.parent)))]
        using = [name.name for name in join.args.get("using") or []]
        for name in query.columns(join.this) if join.method else using:
            places = [Place(t, c) for t in tables if (c := find_name(name, query.schema[t]))]
            if not all(place in doubtful for place in places):
                yield from ((place, doubtful[place]) for place in places if place in doubtful)


def _is_interpreted(query: Query, value: exp.Expr) -> bool:
    use, others = value.parent, compared_with(value)
    if isinstance(use, _SHOWING) or others == [exp.Null()]:
        return False
    if not others or isinstance(use, _ORDERING):
        return True
    # Chercher 'N/A', ou joindre deux colonnes restées telles quelles, ne lit aucune valeur.
    marks = [query.catalog.marks.get(query.place(other) or ("", "")) for other in others]
    texts = [query.text(other) for other in others]
    is_word = all(text is not None and not re.search(r"\d", text) for text in texts)
    return not is_word and not all(mark and not mark.tidied for mark in marks)


def misread_columns(query: Query) -> Iterator[Advice]:
    for fact, remedy in other_formats(query):
        yield Advice(f"{fact} Rappelez l'outil {remedy}.")


def other_formats(query: Query) -> Iterator[tuple[str, str]]:
    """Une colonne que rien n'a rangée, lue dans un format qu'elle n'a pas : constat et remède."""
    for column in query.find(exp.Column):
        value = user_of(column, KEEPERS)
        if isinstance(value.parent, _SHOWING) or not (place := query.place(column)):
            continue
        stored = [] if place in query.catalog.marks else query.catalog.values(place, SAMPLE_ROWS)
        sample = stored if str in map(type, stored) else stored[:1]  # les nombres se ressemblent
        if not (texts := [str(cell) for cell in sample if cell != ""]):
            continue
        remedy = _as_date(query, value, place, texts) or _as_number(query, column, place, stored)
        if remedy:
            odd = min(texts, key=lambda text: text.replace(".", "").isdecimal())
            yield f"{place} a un autre format{example_of(place, odd)}.", remedy


def _as_date(query: Query, value: exp.Expr, place: Place, stored: list[str]) -> str:
    others = compared_with(value)
    texts = [query.text(other) or "" for other in others]
    if all(map(_ISO_DATE.fullmatch, stored)):
        # Comme texte, un « T » vient après une espace, et minuit après son jour.
        marks = {cell[10:11] for cell in stored}
        has_t = "T" not in marks and any(re.match(r"[\d-]{10}T", text) for text in texts)
        is_start = isinstance(value.parent, exp.GTE | exp.LT | exp.Between) and marks == {""}
        first = f"{quote(place.column)} || ' 00:00:00' = {literal(''.join(texts[:1]))}"
        is_midnight = is_start and len(texts[0]) > 10 and query.catalog.has(place, first)
        is_wrong = has_t or is_midnight or any(map(_YEAR_LAST.fullmatch, texts))
        return "avec des dates écrites ainsi" * is_wrong
    is_clock = {"date", "datetime", "current_date"} & set(map(function_name, others))
    wants_iso = bool(is_clock) or any(map(_ISO_DATE.fullmatch, texts))
    computes = isinstance(value.parent, (*_ARITHMETIC, *_ORDERING))
    if (wants_iso and not any(ISO.fullmatch(text[:10]) for text in stored)) or (
        computes and all(map(_has_year_last, stored))
    ):
        return "en convertissant ces dates, avec substr par exemple"
    return ""


def _has_year_last(text: str) -> bool:
    """'31/03/2025' et 'mars 2025' ne se trient pas comme le calendrier."""
    if _YEAR_LAST.fullmatch(text):  # même '00/00/0000', qui n'est aucun jour
        return True
    return bool(re.search(r"\D\d{4}\b", text) and (dates(text)[0] or dates(f"1/{text}")[0]))


def _as_number(query: Query, column: exp.Column, place: Place, stored: list[object]) -> str:
    """SQLite lit 1 dans '1 234,50', 0 dans 't', et compare '9 ans' à 18 comme deux textes."""
    value, texts = user_of(column, KEEPERS), [cell for cell in stored if isinstance(cell, str)]
    use, others = value.parent, compared_with(value)
    is_equality = isinstance(use, exp.EQ | exp.NEQ | exp.In)
    if is_equality and set(stored) == {-1, 0} and {"1", "TRUE"} & {*map(sql_of, others)}:
        return "avec -1, qui y veut dire vrai"
    is_test = isinstance(use, exp.Not | exp.Connector | exp.Where)
    numbers = [other for other in others if other.is_number or isinstance(other, exp.Boolean)]
    if not texts or (others and not numbers and not isinstance(use, _ORDERING)):
        return ""
    if are_dates(stored) or len(set(value.find_all(exp.Column))) > 1:
        return ""
    ours = sql_on(value, column, quote(place.column))
    is_number = f"CAST({ours} AS NUMERIC) = {ours}"
    if is_test or (numbers and not isinstance(use, _ORDERING)):
        is_misread = any(texts) and not query.catalog.has(place, is_number)
    elif numbers or isinstance(use, _ARITHMETIC):
        blanks = f" AND {ours} <> ''" * (isinstance(use, exp.Sum) or _minds_blanks(query))
        is_misread = query.catalog.has(place, f"NOT {is_number}{blanks}")
    elif isinstance(use, _ORDERING):  # une seconde clé de tri ne fait que départager
        is_misread = not (isinstance(use, exp.Ordered) and use.index) and _sorts_badly(texts)
    else:
        is_cast = isinstance(use, exp.Cast) and use.is_type(*exp.DataType.REAL_TYPES)
        is_misread = is_cast and any(map(_CUT_SHORT.fullmatch, texts))
    return (
        "en convertissant ces textes, avec replace, nullif et CAST, ou en les citant" * is_misread
    )


def _sorts_badly(texts: list[str]) -> bool:
    """'5 mg' vient après '10 mg' ; des téléphones, tous de même longueur, se trient bien."""
    found = [_QUANTITY.fullmatch(text) for text in sorted(texts) if text]
    quantities = [(quantity["unit"], float(quantity["number"])) for quantity in found if quantity]
    if len(quantities) == len(found) and len({unit for unit, _ in quantities}) == 1:
        return quantities != sorted(quantities)
    return len({*map(len, texts)}) > 1 and any(map(_CUT_SHORT.fullmatch, texts))


def _minds_blanks(query: Query) -> bool:
    return any(node.is_string and not node.name for node in query.find(exp.Literal))


def blank_labels(query: Query) -> Iterator[Advice]:
    """Dans un libellé, une case vide reste '' : IS NULL la manque, et COUNT la compte."""
    for use in [] if _minds_blanks(query) else query.find(exp.Is, exp.Count):
        place = query.place(use.this) if use.this else None
        is_text = place and str in map(type, query.catalog.values(place, SAMPLE_ROWS))
        if place and is_text and query.catalog.has(place, f"{quote(place.column)} = ''"):
            name = sql_of(use.this)
            yield Advice(
                f"Dans {place}, des cases vides valent '' et non NULL. "
                f"Rappelez l'outil en remplaçant {name} par : nullif({name}, '')"
            )


def example_of(place: Place, value: str) -> str:
    return f" ({literal(value)})" if is_quotable(place.column, value) else ""


def are_dates(values: list[object]) -> bool:
    return any(_ISO_DATE.fullmatch(str(value)) for value in values)


def old_spellings(query: Query) -> Iterator[QueryError]:
    """Du SQL écrit pour la source, qui aurait un autre sens sur une colonne remise au propre."""
    for column, place, mark in _marked(query):
        value = user_of(column, SAME_KIND)
        if mark.tidied and value.parent and _is_outdated(query, value, place, mark):
            form = _FORMS[mark.kind] + ("" if mark.kind == "label" else ", ou NULL")
            yield Failed(
                f"{place} a été remise au propre et contient {form}. Récrivez donc ce passage : "
                f"{shorten(sql_of(value.parent))}. Pour garder l'ancien format, la politique "
                f'doit dire read = {{ {written(place.column)} = "stored" }}.'
            )


def _is_outdated(query: Query, value: exp.Expr, place: Place, mark: Mark) -> bool:
    use, others = value.parent, compared_with(value)
    texts = [text for other in others if (text := query.text(other.unnest())) is not None]
    if mark.kind == "label":
        return isinstance(use, exp.EQ | exp.NEQ | exp.In) and any(t != t.strip() for t in texts)
    if "" in texts and _seeks_blanks(query, value):
        return True
    if mark.stored == ("blank",):
        return False
    texts = [text for text in texts if text.strip("%")]
    if mark.kind == "boolean":
        numbers = [sql_of(other) for other in others if other.is_number]
        is_negative = isinstance(use, exp.LT) and numbers == ["0"]
        is_flipped = isinstance(use, exp.Sum) and isinstance(use.parent, exp.Neg)
        return (
            is_negative
            or is_flipped
            or isinstance(use, exp.Substring)
            or not {"0", "1"}.issuperset(texts + numbers)
        )
    if mark.kind == "number":
        is_number = all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in texts)
        return not is_number or _reads_as_text(query, value, mark)
    if mark.kind == "time":
        sizes = {len(time) for time in query.catalog.values(place, SAMPLE_ROWS)}
        is_longer = any(sizes == {5} and len(text) == 8 for text in texts)
        return is_longer or not all(re.fullmatch(r"[\d%_]{1,2}(:.*|%)?", text) for text in texts)
    if any(map(_is_numeric, others)):
        return True
    return _misreads_date(query, value) or not all(_fits(text, use, mark.kind) for text in texts)


def _is_numeric(node: exp.Expr) -> bool:
    """Un nombre de secondes ou de jours, auquel une date n'est plus comparable."""
    node = node.unnest()
    if isinstance(node, exp.Cast):
        return node.is_type(*exp.DataType.NUMERIC_TYPES)
    is_count = function_name(node) in ("unixepoch", "julianday", "strftime")
    is_text = function_name(node) == "strftime" and not re.search("%[sJ]", sql_of(node))
    return node.is_number or isinstance(node, _ARITHMETIC) or (is_count and not is_text)


def _seeks_blanks(query: Query, value: exp.Expr) -> bool:
    """`= ''` ne trouve plus rien, sauf si la requête cherche aussi NULL. `<> ''` garde son sens."""
    use, column = value.parent, value.find(exp.Column)
    if not isinstance(use, exp.EQ | exp.In) or isinstance(user_of(use).parent, exp.Not):
        return False
    return not value.find(exp.Coalesce) and all(test.this != column for test in query.find(exp.Is))


def _reads_as_text(query: Query, value: exp.Expr, mark: Mark) -> bool:
    """Retirer une espace ou un « € » ne change rien à un nombre ; retirer son point, si."""
    while isinstance(use := value.parent, exp.Replace) and value.arg_key == "this":
        old, new = query.text(use.expression), query.text(use.args.get("replacement"))
        if old == "." or (old == "," and new != "." and "decimal comma" in mark.stored):
            return True
        value = user_of(use, KEEPERS)
    is_text = isinstance(use, exp.Substring | exp.StrPosition | exp.Length | exp.Like | exp.Glob)
    return is_text and value.arg_key == "this"


def _misreads_date(query: Query, value: exp.Expr) -> bool:
    use = value.parent
    assert use
    if isinstance(use, exp.Substring):
        start, size = (use.args.get(part) for part in ("start", "length"))
        if not start or not start.is_int or (size and not size.is_int):
            return False
        first = int(sql_of(start))
        last = first + int(sql_of(size)) - 1 if size else 19
        return first not in _STARTS or (last not in _ENDS and last < 19)
    if isinstance(use, exp.StrPosition):
        return query.text(use.args["substr"]) not in ("-", " ", ":")
    if isinstance(use, exp.Replace):  # retirer un séparateur déplace les champs
        return isinstance(use.parent, exp.Substring) and not query.text(use.args.get("replacement"))
    if isinstance(use, exp.Cast):
        return use.is_type(*exp.DataType.NUMERIC_TYPES) or _misreads_date(query, use)
    if isinstance(use, exp.DPipe):  # le jour d'Excel : date('1899-12-30', jour || ' days')
        return " day" in sql_of(use)
    modifiers = [query.text(other) or "" for other in use.iter_expressions()]
    return isinstance(use, _ARITHMETIC) or "unixepoch" in map(str.lower, modifiers)


def _fits(text: str, use: exp.Expr | None, kind: str) -> bool:
    """Ce texte, ou ce motif, peut-il désigner une date de cette colonne ?"""
    if isinstance(use, exp.Like | exp.Glob):
        shape = re.sub(r"\[[^]]*]|\d", "0", text).replace("%", "*").replace("_", "?")
        whole = "0000-00-00 00:00:00"[: 10 if kind == "date" else None]
        return fnmatchcase(whole, shape) and not re.match(r"(?!19|20)\d\d", text)
    if isinstance(use, exp.EQ | exp.NEQ | exp.In):
        return bool(ISO.fullmatch(text)) and (len(text) == 10) == (kind == "date")
    # '2025-03-01' vient avant '2025-03-01 00:00:00' : cette borne déplacerait tout un jour.
    return bool(ISO.fullmatch(text)) and not (kind == "date" and re.search(r" [0:.]+$", text))
