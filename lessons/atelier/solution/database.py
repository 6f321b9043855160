"""Une base SQLite et sa politique : pour `boutique.db`, le fichier `boutique.toml`."""

import os
import sqlite3
import tomllib
from contextlib import closing
from functools import cached_property
from pathlib import Path

from dotenv import load_dotenv
from pydantic import BaseModel, Field, ValidationError

load_dotenv(encoding="utf-8-sig")  # le fichier .env de ce dossier, ou d'un dossier parent
HERE = Path(__file__).parent
DB = HERE / os.environ.get("AGENT_DB", "boutique.db")


class Problem(Exception):
    """Une erreur que l'utilisateur peut corriger : elle s'affiche en une phrase."""


class Table(BaseModel, extra="forbid"):  # une clé inconnue est refusée, jamais ignorée
    columns: list[str] = Field(min_length=1)
    description: str = ""


class Policy(BaseModel, extra="forbid"):
    tables: dict[str, Table]
    glossary: dict[str, str] = {}
    today: str = ""


class Database:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.uri = self.path.resolve().as_uri() + "?mode=ro"  # ro : en lecture seule

    def connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.uri, uri=True)

    def read(self, sql: str, *values: str) -> list[tuple]:
        """Lit la vraie base, sans garde-fou : pour notre SQL, jamais pour celui du modèle."""
        try:
            with closing(self.connect()) as connection:
                return connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise Problem(f"impossible de lire la base SQLite {self.path} ({error}).") from error

    @cached_property
    def schema(self) -> dict[str, list[str]]:
        """Toutes les colonnes de chaque table, secrets compris."""
        tables = self.read("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'")
        columns = "SELECT name FROM pragma_table_xinfo(?)"
        return {table: [name for (name,) in self.read(columns, table)] for (table,) in tables}

    @cached_property
    def policy(self) -> Policy:
        """La politique, vérifiée. Au moindre doute, la base reste fermée."""
        lines = [f"{table!r}.columns = {names}" for table, names in self.schema.items()]
        path, sample = self.path.with_suffix(".toml"), "\n".join(["[tables]", *lines])
        try:
            policy = Policy(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise Problem(f"créez {path} avec ces lignes, moins les secrets :\n{sample}") from error
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise Problem(f"{path} : la clé {key} est inconnue, absente ou mal remplie.") from error
        except ValueError as error:
            raise Problem(f"{path} : vérifiez ses guillemets et son UTF-8 ({error}).") from error
        for name, table in policy.tables.items():
            if unknown := [c for c in table.columns if c not in self.schema.get(name, [])]:
                raise Problem(f"{path} : {name}.{unknown[0]} ne s'écrit pas ainsi dans la base.")
        return policy

    @property
    def visible(self) -> dict[str, list[str]]:
        """Les colonnes que le modèle peut voir, par table."""
        return {name: table.columns for name, table in self.policy.tables.items()}


def quote(*names: str) -> str:
    """Des noms prêts à entrer dans du SQL, même avec une espace : `id`, `Prix HT`."""
    return ", ".join("`" + name.replace("`", "``") + "`" for name in names)
