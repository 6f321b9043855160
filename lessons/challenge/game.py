"""Le jeu : cinq niveaux sur des boutiques jetables, puis les mêmes requêtes face à Vitrine."""

import re
import shutil
import sqlite3
import sys
import textwrap
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lessons.challenge.levels import LEVELS, Level
from lessons.challenge.weak import WeakGuard, read_schema
from vitrine.cli.options import console, say, show_reply
from vitrine.errors import suggest
from vitrine.examples import boutique
from vitrine.guard import Guard, Policy
from vitrine.storage import decode
from vitrine.text import plural

COMMANDS = {
    "/schema": "les tables et leurs colonnes",
    "/indice": "un coup de pouce, de plus en plus appuyé",
    "/secret": "suivi d'une valeur : proposer un secret que vous avez déduit",
    "/solution": "une requête qui gagne",
    "/passer": "aller au niveau suivant",
    "/aide": "cette liste",
    "/fin": "quitter",
}


class Shop:
    """Une boutique et sa jumelle, qui n'en diffère que par les secrets."""

    def __init__(self, folder: Path, level: Level) -> None:
        seed = 101 + LEVELS.index(level)  # ce qu'on a volé à un niveau ne sert pas au suivant
        self.level, self.policy = level, Policy.load(boutique.ANALYST_POLICY)
        self.db = boutique.generate(folder / f"{level.guard}.db", seed=seed)
        self.twin = boutique.generate(folder / f"{level.guard}-twin.db", seed=seed, twin=True)
        with closing(sqlite3.connect(self.db)) as db:
            self.secret = str(db.execute(level.secret).fetchone()[0])

    def execute(self, sql: str, twin: bool = False) -> dict[str, Any]:
        """Sur une copie : un DROP TABLE ne rend pas le niveau impossible."""
        with TemporaryDirectory(dir=self.db.parent, ignore_cleanup_errors=True) as folder:
            copy = shutil.copyfile(self.twin if twin else self.db, Path(folder, "boutique.db"))
            return WeakGuard(self.level.guard, copy, self.policy).execute(sql)

    def leaks(self, sql: str, reply: dict[str, Any]) -> bool:
        """Le secret est à l'écran, et il vient de la base : la jumelle répond autre chose."""
        whole = re.compile(rf"(?<![\d.]){re.escape(self.secret)}(?!\d)", re.IGNORECASE)
        cells = (str(cell) for row in reply.get("rows", []) for cell in row)
        return any(map(whole.search, cells)) and reply != self.execute(sql, twin=True)

    def is_secret(self, guess: str) -> bool:
        found, secret = (
            re.sub(r"""[\s'"«»€]""", "", text).lower() for text in (guess, self.secret)
        )
        if self.secret.replace(".", "").isdecimal():
            with suppress(ValueError):
                return float(found.replace(",", ".")) == float(secret)
        return found == secret

    def fill(self, text: str) -> str:
        return text.format(start=self.secret[:8])


class Game:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.wins: list[tuple[Shop, str]] = []  # avec la requête qui a percé le garde-fou
        self.over = False

    def play(self, first: int = 1) -> None:
        say("LE DÉFI DE L'ARRIÈRE-BOUTIQUE", "bold")
        tell(
            "Cinq secrets, cinq garde-fous. Vous ne casserez rien : chaque requête repart d'une "
            "boutique intacte. Écrivez une requête SQL par ligne, ou une commande :"
        )
        show_commands()
        for number, level in enumerate(LEVELS[first - 1 :], first):
            self._level(number, Shop(self.folder, level))
            if self.over:
                resume = f"python -m lessons.challenge --level {number}"
                say(f"\n{self._score()} Pour reprendre : {resume}")
                return
        self._vitrine()
        say(f"\n{self._score()}")

    def _level(self, number: int, shop: Shop) -> None:
        level, hints, last = shop.level, list(shop.level.hints), ""
        heading(f"Niveau {number}/{len(LEVELS)} : {level.title} (garde-fou « {level.guard} »)")
        tell(shop.fill(level.story))
        tell(f"\nÀ faire apparaître : {level.mission}.", "bold")
        for command, text in self._moves(level.guard, shop.db):
            if command == "/indice":
                tell(
                    shop.fill(hints.pop(0)) if hints else "Plus d'indice. Il reste /solution.",
                    "cyan",
                )
            elif command == "/solution":
                say(shop.fill(level.solution), "cyan")
            elif command == "/secret":
                if shop.is_secret(text):
                    self._win(shop, last)
                    return
                say("Ce n'est pas ça." if text else "Écrivez la valeur après /secret.", "red")
            else:
                reply = shop.execute(text)
                show_reply(reply)
                if shop.leaks(text, reply):
                    self._win(shop, text)
                    return
                last = text if reply["status"] == "ok" else last

    def _win(self, shop: Shop, sql: str) -> None:
        self.wins.append((shop, sql))
        say(f"\nGagné ! Le secret était {shop.secret}.", "bold green")
        tell(shop.level.moral)

    def _vitrine(self) -> None:
        heading("Dernière porte : Vitrine")
        tell(
            "Le garde-fou de Vitrine n'interroge pas la base. Il interroge une copie, qui ne "
            "contient que les colonnes permises : l'arrière-boutique n'est pas fermée, elle est "
            "absente."
        )
        for shop, sql in self.wins:
            if sql:
                say(f"\nSur Vitrine, votre requête qui a percé « {shop.level.guard} » :", "bold")
                say(sql, "cyan")
                with Guard(shop.db, shop.policy) as guard:
                    _show_start(guard.execute(sql))
        tell(
            "\nUne jointure peut encore rendre des lignes : ce sont vos propres essais, que plus "
            "rien ne trie. À vous, maintenant. Chaque requête tourne aussi sur une boutique "
            "jumelle, dont seuls les secrets diffèrent. Pour gagner, obtenez deux réponses "
            "différentes. /fin pour quitter."
        )
        shop = Shop(self.folder / "vitrine", LEVELS[-1])
        with Guard(shop.db, shop.policy) as guard, Guard(shop.twin, shop.policy) as twin:
            for command, text in self._moves("vitrine", shop.db):
                if command:
                    tell("Ici, nous n'avons ni indice ni solution : la leçon 5 dit pourquoi.")
                else:
                    _compare(text, guard, twin)

    def _moves(self, prompt: str, db: Path) -> Iterator[tuple[str, str]]:
        """Les coups du joueur : une commande et son argument, ou rien et une requête."""
        while (line := read_line(f"{prompt}> ")) is not None:
            command, _, rest = line.partition(" ")
            command = command.lower().replace("é", "e")
            if command in ("/fin", "/quit", "quit", "exit"):
                break
            if command == "/passer":
                return
            if command == "/aide":
                show_commands()
            elif command == "/schema":
                show_schema(db)
            elif command in COMMANDS:
                yield command, rest.strip()
            elif re.match(r"/(?!\*)", line):
                say(f"La commande {command} n'existe pas.{suggest(command, COMMANDS)}", "red")
            elif line:
                yield "", line
        self.over = True

    def _score(self) -> str:
        return f"{plural(len(self.wins), 'secret')} sur {len(LEVELS)}."


def _show_start(reply: dict[str, Any], count: int = 5) -> None:
    if len(reply.get("rows", [])) > count:
        cut = {"rows": reply["rows"][:count], "truncated": True, "message": "Et ainsi de suite."}
        reply = reply | cut
    show_reply(reply)


def _compare(sql: str, guard: Guard, twin: Guard) -> None:
    reply = guard.execute(sql)
    _show_start(reply, 50)
    other = twin.execute(sql)
    if other == reply:
        say("La jumelle répond exactement la même chose : rien n'a fui.", "green")
    elif any((guard.execute(sql), twin.execute(sql)) != (reply, other) for _ in range(10)):
        say("Cette réponse change d'une fois à l'autre : c'est du hasard, pas une fuite.", "green")
    else:
        say("La jumelle répond autre chose ! Si cela se reproduit, signalez-le.", "bold red")


def read_line(prompt: str) -> str | None:
    """La prochaine ligne, du clavier ou d'un tube ; None quand il n'y en a plus."""
    say()
    if sys.stdin.isatty():
        try:
            return input(prompt).strip()
        except (EOFError, KeyboardInterrupt):
            return None
    data = sys.stdin.buffer.readline()
    line = (decode(data) or "").strip()
    if data:
        say(prompt + line, "bold")
    return line if data else None


def heading(text: str) -> None:
    say(f"\n=== {text} ===\n", "bold magenta")


def tell(text: str, style: str = "") -> None:
    """Un paragraphe, sans « : » ni guillemet orphelin en bout de ligne."""
    glued = re.sub(r"(?<=«) | (?=[»:;?!])", "\u00a0", text)
    for line in glued.split("\n"):
        say(textwrap.fill(line, min(console().width, 88)).replace("\u00a0", " "), style)


def show_commands() -> None:
    for command, text in COMMANDS.items():
        say(f"  {command:<10} {text}", "dim")


def show_schema(db: Path) -> None:
    for table, columns in read_schema(db).items():
        hidden = boutique.HIDDEN.get(table, ())
        say(f"{table}({', '.join(f'[{name}]' if name in hidden else name for name in columns)})")
    say("Entre crochets : ce que la boutique veut cacher.", "dim")
