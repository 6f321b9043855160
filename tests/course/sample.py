"""Un tout petit cours, sans défaut, que les tests abîment pour voir les vérifications échouer."""

from lessons.tools.pages import Page

CODE = """\
LIMIT = 3


class Shop:
    # Un commentaire.
    @staticmethod
    def open():
        first = 1
        return first + LIMIT
"""
SOLUTION = """\
def double(number):
    # À vous : rendez le double.
    return 2 * number
    # Fin de votre code.
"""
CHECK = """\
def test_double(exercise):
    assert exercise.double(2) == 4, "Multipliez par 2."
"""
QUIZ = """\
```quiz
question: "Que rend `1 < 2` ?"
options: ["<b>faux</b>", "vrai"]
answer: 1
explanation: "Un est plus petit."
```
"""
LESSON = f"""\
---
title: Doubler
minutes: 25
---

# Doubler

> [!NOTE]
> Vous allez doubler un ornithorynque.

## L'idée : ouvrir

```python title="files/shop.py" symbol="Shop.open" from="first = 1"
first = 1
return first + LIMIT
```

Voir [le code](../files/shop.py) et [la fin](#résultat-obtenu).

```mermaid
flowchart LR
  A[question] --> B[réponse]
```

> [!WARNING]
> Un piège.

{QUIZ}
{QUIZ}
## Résultat obtenu

Aucun modèle ici.

```text file="nombre.txt"
21
```

```bash run
python -c "print(2 * int(open('nombre.txt').read()), 'en 0.25 s')"
```

```text output
42 en 7,5 s
```

## Exercice

```bash skip="pour aller vite"
pytest lessons/exercises/01_double
```

<details>
<summary>Solution</summary>

```python title="lessons/exercises/01_double/solution.py"
{SOLUTION}```

[Le fichier](exercises/01_double/solution.py)

</details>

## Je sais faire

- [ ] doubler ;
  - un sous-point.
"""


def write_course(root, lesson=LESSON):
    files = {
        "README.md": "# Accueil\n\n[Commencer](lessons/01-double.md#lidée--ouvrir)\n",
        "files/shop.py": CODE,
        "lessons/exercises/01_double/solution.py": SOLUTION,
        "lessons/01-double.md": lesson,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return Page(root / "lessons/01-double.md", root)
