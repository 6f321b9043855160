"""Le dossier de l'élève : y poser un énoncé, y chercher les défauts, y rattraper une étape."""

import shutil
import traceback
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from lessons.atelier.checks import CHECKS
from lessons.atelier.program import Program, Shops
from lessons.atelier.steps import FILES, PIECES, Piece, finished, starter
from vitrine.examples.boutique import SUITES, generate
from vitrine.storage import decode, write_atomic


class Folder:
    def __init__(self, path: Path, shops: Shops) -> None:
        self.path, self.shops = path, shops

    def missing(self, step: int) -> list[str]:
        return [name for name in FILES[step] if not (self.path / name).exists()]

    def start(self, step: int) -> list[str]:
        """Pose les fichiers de l'étape qui manquent, et rend leurs noms."""
        self.path.mkdir(parents=True, exist_ok=True)
        names = self.missing(step)
        for name in names:
            if name == "boutique.db":
                generate(self.path / name)
            elif name == "questions.json":
                shutil.copyfile(SUITES["reference"], self.path / name)
            else:
                write_atomic(self.path / name, starter(name, step))
        return names

    def check(self, piece: Piece) -> Iterator[tuple[str, str | None]]:
        """Chaque vérification d'une pièce : sa phrase, et ce qui ne va pas (None si elle passe)."""
        program = Program(self.path, self.shops)
        for check in CHECKS[piece]:
            problem = None
            try:
                check(program)
            except (Exception, SystemExit) as error:
                problem = self.explain(error)
            yield check.__doc__, problem

    def passes(self, piece: Piece) -> bool:
        return all(problem is None for _, problem in self.check(piece))

    def catch_up(self, step: int) -> Iterator[str]:
        """Complète les étapes jusqu'à celle-ci, et dit ce qui change."""
        # Ce que l'élève n'a jamais eu sous la main n'a pas à être sauvegardé.
        saved = {name for number in range(1, step + 1) for name in self.start(number)}
        todo = [piece for piece in PIECES if piece.step <= step]
        # Une pièce peut échouer par la faute d'une autre, réparée après elle : on y revient.
        while True:
            left = []
            for piece in (piece for piece in todo if not self.passes(piece)):
                if piece.file not in saved:  # avant d'écrire : un Ctrl-C ne perd rien
                    saved.add(piece.file)
                    yield f"Votre {piece.file} est gardé dans {self._save(piece.file).as_posix()}."
                if what := self._mend(piece):
                    yield f"Étape {piece.step} rattrapée dans {piece.file} : {what}."
                else:
                    left.append(piece)
            if len(left) == len(todo):
                return
            todo = left

    def _mend(self, piece: Piece) -> str | None:
        """Essaie la plus petite retouche, puis le fichier entier. Sinon, ne change rien."""
        path = self.path / piece.file
        original = path.read_bytes()
        theirs = (decode(original) or "").replace("\r\n", "\n")
        whole = finished(piece.file, piece.step, keep=[p for p in PIECES if p.name in theirs])
        attempts = {"tout le fichier": whole}
        with suppress(SyntaxError, LookupError, ValueError):
            attempts = {piece.name: piece.mend(theirs, whole), **attempts}
        for what, text in attempts.items():
            write_atomic(path, text)
            if self.passes(piece):
                return what
        path.write_bytes(original)
        return None

    def _save(self, name: str) -> Path:
        copies = (self.path / ".saved" / name.replace(".", f"-{n}.") for n in count(1))
        copy = next(path for path in copies if not path.exists())
        copy.parent.mkdir(exist_ok=True)
        return shutil.copyfile(self.path / name, copy)

    def explain(self, error: BaseException) -> str:
        if type(error).__name__ == "Problem":  # celui du programme : une phrase, ou une enveloppe
            if not str(error).startswith("pas de réponse"):
                return str(error)
            error = error.__cause__ or error
        if isinstance(error, SyntaxError):
            place = f"{Path(error.filename or '').name}, ligne {error.lineno}"
            return f"{place} : Python ne peut pas la lire ({error.msg})."
        frames = traceback.extract_tb(error.__traceback__)
        mine = [frame for frame in frames if Path(frame.filename).parent == self.path.resolve()]
        mine = [frame for frame in mine if frame.name != "ask"]  # elle ne fait que lancer l'agent
        if isinstance(error, AssertionError) and not mine:
            return str(error)
        place = f"{Path(mine[-1].filename).name}, ligne {mine[-1].lineno} : " if mine else ""
        if isinstance(error, NotImplementedError):
            return f"{place}{error}."
        line = f"\n    {mine[-1].line}" if mine else ""
        return f"{place}votre code provoque une erreur {type(error).__name__} : {error}{line}"
