"""La politique : ce que le propriétaire de la base met en vitrine. Le reste n'existe pas."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_validator

from vitrine.formats import Strict, read_data, validate
from vitrine.guard.sqltext import fold, words


class Rule(Strict):
    """Ce que l'on montre d'une table ou d'une vue."""

    columns: list[str] | Literal["*"]
    where: str | None = None
    description: str = ""

    @field_validator("columns", mode="before")
    @classmethod
    def _star_or_names(cls, value: Any) -> Any:
        names = isinstance(value, list) and value and all(isinstance(v, str) for v in value)
        if value != "*" and not names:
            raise ValueError('attendu "*" ou une liste non vide de noms, comme ["id", "nom"].')
        return value

    @field_validator("where")
    @classmethod
    def _named_parameters(cls, value: str | None) -> str | None:
        if value is not None and not words(value):
            raise ValueError("ce filtre est vide ; écrivez une condition ou retirez la clé.")
        if any(word[0] in "?@$" for word in words(value or "")):
            raise ValueError("écrivez les paramètres sous la forme « :client_id ».")
        return value

    def shows(self, column: str) -> bool:
        return self.columns == "*" or fold(column) in map(fold, self.columns)


class Policy(Strict):
    """Une liste blanche : une règle par table visible."""

    tables: dict[str, Rule]
    _everything: bool = False

    @field_validator("tables")
    @classmethod
    def _one_rule_each(cls, tables: dict[str, Rule]) -> dict[str, Rule]:
        names = [fold(name) for name in tables]
        if len(set(names)) < len(names):
            raise ValueError(f"la table « {max(names, key=names.count)} » apparaît deux fois.")
        return tables

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Lit une politique écrite en TOML."""
        return validate(cls, read_data(path, "TOML"), str(path))

    @classmethod
    def allow_all(cls) -> Self:
        """Tout est visible, mais toujours en lecture seule et sous les mêmes limites."""
        policy = cls(tables={})
        policy._everything = True
        return policy

    @property
    def allows_all(self) -> bool:
        return self._everything

    def rule(self, table: str) -> Rule | None:
        """La règle d'une table, ou None si elle est cachée."""
        if self._everything:
            return None if fold(table).startswith("sqlite_") else Rule(columns="*")
        return next((rule for name, rule in self.tables.items() if fold(name) == fold(table)), None)

    def shows(self, table: str, column: str | None = None) -> bool:
        """Cette table, ou cette colonne, est-elle en vitrine ?"""
        rule = self.rule(table)
        return rule is not None and (column is None or rule.shows(column))

    def filters(self, table: str) -> bool:
        """Un `where` choisit-il les lignes de cette table ?"""
        rule = self.rule(table)
        return rule is not None and rule.where is not None

    @property
    def parameters(self) -> set[str]:
        """Les clés de l'état dont les filtres ont besoin."""
        found = (word for rule in self.tables.values() for word in words(rule.where or ""))
        return {word[1:] for word in found if word[0] == ":"}
