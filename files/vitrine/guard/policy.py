"""La politique : ce que le propriétaire met en vitrine, et ce que cela veut dire.

Le reste de la base n'existe pas. Ici, seule la forme est vérifiée : plan.py la confronte à la base.
"""

import re
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from vitrine.errors import VitrineError
from vitrine.guard.replies import Limits, read_limits
from vitrine.guard.spellings import parse_read
from vitrine.guard.sqltext import fold, tokens, words
from vitrine.storage import Strict, read_data, read_text, validate

_MISPLACED = (
    "« {key} » est écrit sous [{section}] : en TOML, une clé appartient à la dernière section "
    "ouverte. Remontez-la en tête du fichier, ou sous la table qu'elle concerne."
)


class PolicyError(VitrineError):
    """La politique ne convient pas à cette base. Le message peut citer un nom caché."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"Politique : {problem}")


def parameters_of(sql: str) -> set[str]:
    """Les clés de l'état que cite ce texte.

    >>> parameters_of("id = :client_id AND heure > '12:30'")
    {'client_id'}
    """
    return {word[1:] for word in words(sql) if word[0] == ":"}


def prefixed(sql: str) -> str:
    """Le même texte, avec `:_group` pour `:group`, où sqlglot verrait un mot-clé."""
    for token in reversed(tokens(sql)):
        if token[0][0] == ":":
            sql = f"{sql[: token.start()]}:_{sql[token.start() + 1 :]}"
    return sql


@lru_cache(maxsize=256)
def selected_by(sql: str) -> list[str] | Literal["*"]:
    """Les colonnes que rend une requête, ou "*" si son texte ne suffit pas à le dire."""
    import sqlglot  # lent à charger, et la plupart des politiques s'en passent

    try:
        query = sqlglot.parse_one(prefixed(sql), read="sqlite")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return "*"
    if not isinstance(query, sqlglot.exp.Query) or query.is_star:
        return "*"
    return query.named_selects


class Rule(Strict):
    """Ce que l'on montre d'une table ou d'une vue, ou la requête `sql` qui calcule une table."""

    columns: list[str] | Literal["*"]
    where: str | None = None
    follows: dict[str, str] = {}
    sql: str | None = None
    read: dict[str, str] = {}
    description: str = ""
    about: dict[str, str] = {}

    @model_validator(mode="before")
    @classmethod
    def _computed_table(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("sql") is None:
            return data
        if fold(str(data.get("where") or "TRUE")).strip() != "true":
            raise ValueError('à côté de sql, where vaut "TRUE" : mettez la condition dans sql.')
        return {"columns": "*"} | data

    @field_validator("columns", mode="before")
    @classmethod
    def _star_or_names(cls, value: Any) -> Any:
        names = isinstance(value, list) and value and all(isinstance(v, str) for v in value)
        if value != "*" and not names:
            raise ValueError('attendu "*" ou une liste non vide de noms, comme ["id", "nom"].')
        return value

    @field_validator("where", "sql")
    @classmethod
    def _named_parameters(cls, value: str | None) -> str | None:
        if value is not None and not words(value):
            raise ValueError("ce filtre est vide ; écrivez du SQL ou retirez la clé.")
        if any(word[0] in "?@$" for word in words(value or "")):
            raise ValueError("écrivez les paramètres sous la forme « :client_id ».")
        return value

    @field_validator("read")
    @classmethod
    def _known_readings(cls, readings: dict[str, str]) -> dict[str, str]:
        for text in readings.values():
            parse_read(text)
        return readings

    def shows(self, column: str) -> bool:
        listed = selected_by(self.sql) if self.sql and self.columns == "*" else self.columns
        return listed == "*" or fold(column) in map(fold, listed)

    def about_column(self, column: str) -> str:
        return _entry(self.about, column)

    def read_column(self, column: str) -> str:
        return _entry(self.read, column)

    @property
    def parameters(self) -> set[str]:
        return parameters_of(self.sql or self.where or "")

    @property
    def is_public(self) -> bool:
        """`where` vaut "TRUE" ou "TRUE AND …" : tout utilisateur voit ces lignes, à dessein."""
        return words(fold(self.where or ""))[:2] in (["true"], ["true", "and"])

    @property
    def condition(self) -> str:
        """Le `where`, s'il peut écarter une ligne."""
        return "" if words(fold(self.where or "")) == ["true"] else self.where or ""


class Example(Strict):
    """Une question et sa bonne requête, à montrer au modèle."""

    question: str
    sql: str


class Policy(Strict):
    """Une liste blanche : une règle par table visible."""

    tables: dict[str, Rule]
    read: Literal["stored"] | None = None
    today: date | None = None
    notes: str = ""
    glossary: dict[str, str] = {}
    examples: list[Example] = []
    limits: Limits = Limits()
    _everything: bool = False

    @field_validator("tables")
    @classmethod
    def _one_rule_each(cls, tables: dict[str, Rule]) -> dict[str, Rule]:
        names = [fold(name) for name in tables]
        if len(set(names)) < len(names):
            raise ValueError(f"la table « {max(names, key=names.count)} » apparaît deux fois.")
        return tables

    @field_validator("glossary", mode="before")
    @classmethod
    def _no_stray_key(cls, terms: Any) -> Any:
        for key in ("where", "follows", "columns", "sql", "read", "today"):
            if isinstance(terms, dict) and key in terms:
                raise ValueError(_MISPLACED.format(key=key, section="glossary"))
        return terms

    @field_validator("today", mode="before")
    @classmethod
    def _a_day(cls, value: Any) -> date | None:
        try:
            return None if value is None else date.fromisoformat(str(value))
        except ValueError:
            raise ValueError('attendu un jour écrit AAAA-MM-JJ, comme "2026-01-15".') from None

    @field_validator("limits", mode="before")
    @classmethod
    def _known_limits(cls, value: Any) -> Limits:
        return value if isinstance(value, Limits) else read_limits(value)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Lit une politique écrite en TOML."""
        policy = validate(cls, read_data(path, "TOML"), str(path))
        # Ces deux clés sont aussi des mots français : les guillemets disent lequel on a voulu.
        for key in policy.glossary.keys() & {"notes", "description"}:
            if not re.search(f"[\"']{key}[\"'] *=", read_text(path)):
                problem = _MISPLACED.format(key=key, section="glossary")
                raise VitrineError(f'{path} : {problem} Pour définir ce mot, écrivez "{key}" = ….')
        return policy

    @classmethod
    def allow_all(cls) -> Self:
        """Tout est visible, mais toujours en lecture seule et sous les mêmes limites."""
        policy = cls(tables={}, read="stored")
        policy._everything = True
        return policy

    @property
    def allows_all(self) -> bool:
        return self._everything

    def on_day(self, day: date) -> Self:
        """La même politique, avec ce jour-là pour `today` si le propriétaire n'en a pas écrit."""
        return self.model_copy(update={"today": self.today or day})

    def without_examples(self) -> Self:
        """Pour un garde-fou qu'aucun modèle n'interroge : il n'a pas à les vérifier de nouveau."""
        return self.model_copy(update={"examples": []})

    def rule(self, table: str) -> Rule | None:
        """La règle d'une table, ou None si elle est cachée."""
        if table in self.tables:
            return self.tables[table]
        if self._everything:
            return None if fold(table).startswith("sqlite_") else Rule(columns="*")
        name = _spellings(tuple(self.tables)).get(fold(table))
        return None if name is None else self.tables[name]

    def shows(self, table: str, column: str | None = None) -> bool:
        """Cette table, ou cette colonne, est-elle en vitrine ?"""
        rule = self.rule(table)
        return rule is not None and (column is None or rule.shows(column))

    def filters(self, table: str) -> bool:
        """Un `where`, un `follows` ou un `sql` choisit-il les lignes de cette table ?"""
        rule = self.rule(table)
        return rule is not None and bool(rule.condition or rule.follows or rule.sql)

    @property
    def parameters(self) -> set[str]:
        """Les clés de l'état dont les filtres et les tables calculées ont besoin."""
        return {key for rule in self.tables.values() for key in rule.parameters}


def _entry(texts: dict[str, str], column: str) -> str:
    return next((text for name, text in texts.items() if fold(name) == fold(column)), "")


@lru_cache(maxsize=16)
def _spellings(names: tuple[str, ...]) -> dict[str, str]:
    return {fold(name): name for name in names}
