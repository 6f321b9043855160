"""Les quiz : un bloc YAML dans la leçon, un petit formulaire sur le site."""

from dataclasses import dataclass

import yaml
from markdown_it import MarkdownIt

from vitrine.errors import VitrineError

_KEYS = ("question", "options", "answer", "explanation")


@dataclass(frozen=True)
class Quiz:
    question: str
    options: list[str]
    answer: int
    explanation: str

    def html(self) -> str:
        inline = MarkdownIt("commonmark", {"html": False}).renderInline
        buttons = "".join(f'<button type="button">{inline(o)}</button>' for o in self.options)
        return (
            f'<fieldset class="quiz" data-answer="{self.answer}">'
            f"<legend>Quiz</legend><p>{inline(self.question)}</p>{buttons}"
            '<p class="quiz-verdict" role="status"></p>'
            f'<p class="quiz-explanation" hidden>{inline(self.explanation)}</p></fieldset>'
        )


def read_quiz(source: str) -> Quiz:
    try:
        fields = yaml.safe_load(source)
    except yaml.YAMLError as error:
        raise VitrineError("quiz : YAML illisible ; mettez les textes entre guillemets.") from error
    if not isinstance(fields, dict) or set(fields) != set(_KEYS):
        raise VitrineError(f"quiz : il faut exactement les clés {', '.join(_KEYS)}.")
    quiz = Quiz(**fields)
    if not isinstance(quiz.options, list) or len(quiz.options) < 2:
        raise VitrineError("quiz : « options » est une liste d'au moins deux réponses.")
    for text in quiz.question, quiz.explanation, *quiz.options:
        if not isinstance(text, str) or not text.strip():
            raise VitrineError(f"quiz : « {text} » n'est pas un texte ; mettez des guillemets.")
    if len(set(quiz.options)) < len(quiz.options):
        raise VitrineError("quiz : deux options sont identiques.")
    if type(quiz.answer) is not int or quiz.answer not in range(len(quiz.options)):
        raise VitrineError(f"quiz : « answer » va de 0 à {len(quiz.options) - 1}.")
    return quiz
