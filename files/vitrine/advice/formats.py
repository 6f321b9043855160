"""La requête suppose un format que la colonne n'a pas, ou plus, ou dont personne n'est sûr."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from sqlglot import exp

from vitrine.advice.query import KEEPERS, Advice, Place, Query, function_name, sql_of, user_of
from vitrine.guard.sqltext import quote, written
from vitrine.guard.tidy import Mark
from vitrine.matching import is_quotable, literal
from vitrine.text import shorten

SAMPLE_ROWS = 200
_THROUGH = (*KEEPERS, exp.Min, exp.Max)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Sum, exp.Avg, exp.Round, exp.Abs)
_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Ordered, exp.Min, exp.Max)
_SHOWING = (exp.Select, exp.Alias, exp.Count, exp.Distinct, exp.Group, exp.GroupConcat)
_FORMS = {
    "date": "des dates AAAA-MM-JJ",
    "datetime": "des dates AAAA-MM-JJ HH:MM:SS",
    "time": "des heures HH:MM, avec leurs secondes si elles en ont",
    "number": "des nombres",
    "boolean": "0 ou 1",
    "label": "des textes sans espaces autour",
}
_ISO = re.compile(r"\d{4}(-\d\d(-\d\d( \d\d(:\d\d){0,2}(\.\d+)?)?)?)?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d.*")
_YEAR_LAST = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{4}\b.*")
_CUT_SHORT = re.compile(r"\s*-?\d+([\s,]\d+)+(\.\d+)?\D*")  # SQLite lit 1 dans '1 234,50'
# Dans AAAA-MM-JJ HH:MM:SS, où commence et où finit chaque champ.
_STARTS, _ENDS = (1, 3, 6, 9, 11, 12, 15, 18), (4, 7, 8, 10, 13, 16)


def _marked(query: Query) -> Iterator[tuple[exp.Column, Place, Mark]]:
    for column in query.find(exp.Column) if query.catalog.marks else []:
        for place in query.places(column, _THROUGH):
            if place in query.catalog.marks:
                yield column, place, query.catalog.marks[place]


def old_spellings(query: Query) -> Iterator[str]:
    """Du SQL écrit pour la source, qui aurait un autre sens sur une colonne remise au propre."""
    for column, place, mark in _marked(query):
        value = user_of(column, _THROUGH)
        if mark.tidied and value.parent and _is_outdated(query, value, place, mark):
            form = _FORMS[mark.kind] + ("" if mark.kind == "label" else ", ou NULL")
            yield (
                f"{place} a été remise au propre et contient {form}. Récrivez pour ce format : "
                f"{shorten(sql_of(value.parent))}. Pour garder celui de la source, la politique "
                f'doit dire read = {{ {written(place.column)} = "stored" }}.'
            )


def _is_outdated(query: Query, value: exp.Expr, place: Place, mark: Mark) -> bool:
    use, others = value.parent, _compared_with(value)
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
        is_flipped = "-1/0" in mark.stored and isinstance(use, exp.Sum) and _is_negated(use)
        is_cut = isinstance(use, exp.Substring)
        return is_negative or is_flipped or is_cut or not {"0", "1"}.issuperset(texts + numbers)
    if mark.kind == "number":
        return _reads_as_text(query, value, mark) or not all(map(_is_number, texts))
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


def _compared_with(value: exp.Expr) -> list[exp.Expr]:
    use = value.parent
    if isinstance(use, exp.Case) and value.arg_key == "this":
        return [branch.this for branch in use.args["ifs"]]
    others = use.iter_expressions() if isinstance(use, exp.Predicate) else ()
    return [other for other in others if other is not value]


def _seeks_blanks(query: Query, value: exp.Expr) -> bool:
    """`= ''` ne trouve plus rien, sauf si la requête cherche aussi NULL. `<> ''` garde son sens."""
    use, column = value.parent, value.find(exp.Column)
    if not isinstance(use, exp.EQ | exp.In) or isinstance(user_of(use).parent, exp.Not):
        return False
    return not value.find(exp.Coalesce) and all(test.this != column for test in query.find(exp.Is))


def _is_negated(node: exp.Expr) -> bool:
    return isinstance(user_of(node).parent, exp.Neg)


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", text))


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
        return any(
            "day" in (query.text(part) or "")
            for part in (use.expression, use.parent and use.parent.expression)
        )
    modifiers = [query.text(other) or "" for other in use.iter_expressions()]
    return isinstance(use, _ARITHMETIC) or "unixepoch" in map(str.lower, modifiers)


def _fits(text: str, use: exp.Expr | None, kind: str) -> bool:
    """Ce texte, ou ce motif, peut-il désigner une date de cette colonne ?"""
    if isinstance(use, exp.Like | exp.Glob):
        shape = re.sub(r"\[[^]]*]|\d", "0", text).replace("%", "*").replace("_", "?")
        whole = "0000-00-00 00:00:00"[: 10 if kind == "date" else None]
        return fnmatchcase(whole, shape) and not re.match(r"(?!19|20)\d\d", text)
    if isinstance(use, exp.EQ | exp.NEQ | exp.In):
        return bool(_ISO.fullmatch(text)) and (len(text) == 10) == (kind == "date")
    # '2025-03-01' vient avant '2025-03-01 00:00:00' : cette borne déplacerait tout un jour.
    return bool(_ISO.fullmatch(text)) and not (kind == "date" and re.search(r" [0:.]+$", text))


def ambiguous_uses(query: Query) -> Iterator[Advice]:
    """'03/04/2025' s'affiche et se compte, mais ne se trie, ne se compare ni ne se calcule."""
    for column, place, mark in _marked(query):
        if not mark.tidied and _is_interpreted(query, user_of(column, KEEPERS)):
            yield Advice(
                f"Le format de {place} est incertain{_example(place, mark.example)} : on ne peut "
                "ni la trier, ni la comparer, ni calculer dessus. Rappelez l'outil pour l'afficher "
                "telle quelle, ou répondez que la politique doit d'abord dire : "
                + mark.lines(place.column)
            )


def _is_interpreted(query: Query, value: exp.Expr) -> bool:
    use, others = value.parent, _compared_with(value)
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
    """Les colonnes que rien n'a touchées : déjà propres, ou gardées par `read = "stored"`."""
    for column in query.find(exp.Column):
        value = user_of(column, KEEPERS)
        others = _compared_with(value)
        texts = [query.text(other) or "" for other in others]
        is_clock = {"date", "datetime", "current_date"} & set(map(function_name, others))
        wants_iso = bool(is_clock) or any(map(_DAY.fullmatch, texts))
        wants_french = any(map(_YEAR_LAST.fullmatch, texts))
        computes = isinstance(value.parent, (*_ARITHMETIC, *_ORDERING))
        if not (wants_iso or wants_french or computes) or not (place := query.place(column)):
            continue
        stored = [str(value) for value in query.catalog.values(place, SAMPLE_ROWS) if value != ""]
        if not stored or place in query.catalog.marks:
            continue
        if wants_french and all(map(_DAY.fullmatch, stored)):
            remedy = "avec des dates AAAA-MM-JJ"
        elif (wants_iso and not any(_ISO.fullmatch(text[:10]) for text in stored)) or (
            computes and all(map(_YEAR_LAST.fullmatch, stored))
        ):
            remedy = "en lisant ces dates avec LIKE ou substr"
        elif computes and any(map(_CUT_SHORT.fullmatch, stored)):
            remedy = "en lisant ces nombres avec replace et CAST"
        else:
            continue
        yield Advice(
            f"{place} a un autre format{_example(place, stored[0])}. Rappelez l'outil {remedy}."
        )


def blank_labels(query: Query) -> Iterator[Advice]:
    """Dans un libellé, une case vide reste '' : IS NULL la manque, et COUNT la compte."""
    if any(node.is_string and not node.name for node in query.find(exp.Literal)):
        return  # la requête y a pensé
    for use in query.find(exp.Is, exp.Count):
        place = query.place(use.this) if use.this else None
        is_text = place and str in map(type, query.catalog.values(place, SAMPLE_ROWS))
        if place and is_text and query.catalog.has(place, f"{quote(place.column)} = ''"):
            name = sql_of(use.this)
            yield Advice(
                f"Dans {place}, des cases vides valent '' et non NULL. "
                f"Rappelez l'outil en remplaçant {name} par : nullif({name}, '')"
            )


def _example(place: Place, value: str) -> str:
    return f" ({literal(value)})" if is_quotable(place.column, value) else ""
