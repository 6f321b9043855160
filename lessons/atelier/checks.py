"""Les vérifications de chaque pièce, de la plus simple à la plus fine.

L'élève lit la docstring, puis le message de l'`assert` : ils disent ce qui est attendu, pas comment
l'écrire.
"""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from typing import Any

from lessons.atelier import steps
from lessons.atelier.program import Program
from lessons.atelier.steps import Piece

Check = Callable[[Program], None]
CHECKS: dict[Piece, list[Check]] = defaultdict(list)
COUNT = "SELECT count(*) FROM clients"
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n {}) "
PLUG = "Le branchement est à la fin de l'exercice."


def checks(piece: Piece) -> Callable[[Check], None]:
    return CHECKS[piece].append


def ok(*rows: list[Any], truncated: bool = False) -> dict[str, Any]:
    return {"status": "ok", "columns": ["x"], "rows": list(rows), "truncated": truncated}


def run(program: Program, sql: str) -> dict[str, Any]:
    with closing(program.shop().connect()) as connection:
        reply = program.tool.run_query(connection, sql)
    assert isinstance(reply, dict), f"run_query doit rendre un dictionnaire, pas {reply!r}."
    return reply


@checks(steps.RUN_QUERY)
def _(program: Program) -> None:
    """Une requête rend ses colonnes et ses lignes."""
    for sql, rows in ("SELECT count(*) AS x FROM clients", [[181]]), ("SELECT 1 AS x WHERE 0", []):
        reply = run(program, sql)
        assert reply == ok(*rows), f"{sql}\n  attendu : {ok(*rows)}\n  obtenu  : {reply}"
    assert run(program, "BEGIN").get("columns") == [], "Une commande peut n'avoir aucune colonne."


@checks(steps.RUN_QUERY)
def _(program: Program) -> None:
    """Une requête fausse rend un message, sans arrêter le programme."""
    reply = run(program, "SELECT tarif FROM produits")
    assert reply.get("status") == "error", f"Le statut attendu est error. Obtenu : {reply}"
    assert isinstance(reply.get("message"), str), "message doit être un texte, pas une exception."
    assert "tarif" in reply["message"], "Le modèle a besoin du message de SQLite pour se corriger."


@checks(steps.RUN_QUERY)
def _(program: Program) -> None:
    """Un long résultat est coupé, et le dit."""
    most = program.tool.MAX_ROWS
    for total in most + 1, most:
        reply = run(program, NUMBERS.format(f"LIMIT {total}") + "SELECT i FROM n")
        got = len(reply.get("rows", [])), reply.get("truncated")
        assert got == (most, total > most), (
            f"Pour {total} lignes, il faut en rendre {most}, avec truncated à {total > most}. "
            f"Vous en rendez {got[0]}, avec {got[1]}."
        )
    # Cette requête échoue bien après la coupe : seul celui qui lit tout s'en aperçoit.
    late = f"SELECT CASE WHEN i > {most + 100} THEN json('?') END FROM n"
    assert run(program, NUMBERS.format("") + late).get("truncated"), (
        "Vous lisez tout le résultat avant de le couper. Et s'il avait un milliard de lignes ?"
    )


@checks(steps.RUN_QUERY)
def _(program: Program) -> None:
    """Les valeurs sont faciles à recopier."""
    rows = run(program, "SELECT 0.1 + 0.2").get("rows")
    assert rows == [[0.3]], f"0.1 + 0.2 donne {rows}. Voyez ce que tool.py vous fournit."


def converse(program: Program, sql: str, text: str) -> tuple[str, list[Any], Any]:
    """Une doublure envoie `sql`, puis répond `text`. Rend la réponse, les appels et l'envoi."""
    from lessons.atelier.standin import Replayer

    model = Replayer(takes={"?": [[{"sql": sql}], [{"text": text}]]})
    return *program.ask(model, "?"), model.requests[0]


@checks(steps.BUILD_AGENT)
def _(program: Program) -> None:
    """Le modèle se voit proposer un outil, executer_sql, avec son mode d'emploi."""
    tools = converse(program, COUNT, "Voilà.")[2].tools_dict
    assert list(tools) == ["executer_sql"], f"Les outils de votre agent sont : {list(tools)}."
    assert tools["executer_sql"].description, "Où ADK trouve-t-il le mode d'emploi d'un outil ?"


@checks(steps.BUILD_AGENT)
def _(program: Program) -> None:
    """L'outil reçoit une requete, et rend ce que répond la base."""
    _, calls, _ = converse(program, COUNT, "Voilà.")
    assert calls[0][1].get("rows") == [[181]], (
        f"Le modèle appelle executer_sql(requete={COUNT!r}), et reçoit :\n{calls[0][1]}"
    )


@checks(steps.BUILD_AGENT)
def _(program: Program) -> None:
    """L'instruction donne les consignes et les colonnes visibles, sans les autres."""
    text = converse(program, COUNT, "Voilà.")[2].config.system_instruction or ""
    assert program.agent.RULES in text, "Les consignes, RULES, ne sont pas dans l'instruction."
    assert "date_inscription" in text, "L'instruction ne dit pas quelles colonnes existent."
    assert "cout_achat" not in text, "L'instruction nomme une colonne cachée, cout_achat."
    assert callable(program.agent.build_agent(program.shop()).instruction), (
        "Votre instruction est un simple texte : relisez l'avertissement sur les accolades."
    )


@checks(steps.BUILD_AGENT)
def _(program: Program) -> None:
    """L'agent demande le modèle que nomme MODEL."""
    name = program.agent.root_agent.model
    assert name == program.agent.MODEL, f"Son modèle est « {name} », au lieu de MODEL."


def screen(program: Program, queries: list[str], allowed: bool) -> None:
    for sql in queries:
        reason = program.whitelist.check_query(sql, ["clients", "Avis"])
        assert not allowed or reason is None, f"{sql}\nest honnête, et vous rendez {reason!r}."
        assert allowed or (reason and isinstance(reason, str)), (
            f"« {sql} » doit être refusée, par une phrase. Vous rendez {reason!r}."
        )


@checks(steps.CHECK_QUERY)
def _(program: Program) -> None:
    """Une lecture honnête passe."""
    union = "SELECT id FROM clients UNION SELECT id FROM Avis"
    screen(program, [COUNT, f"{COUNT};;", f"{COUNT} WHERE nom = 'DROP salaires'", union], True)


@checks(steps.CHECK_QUERY)
def _(program: Program) -> None:
    """Tout ce qui n'est pas une seule lecture est refusé."""
    others = ["DELETE FROM clients", "PRAGMA table_info(salaires)", f"{COUNT}; {COUNT}", ""]
    screen(program, [*others, "SELECT (1", "SELECT 'a"], False)


@checks(steps.CHECK_QUERY)
def _(program: Program) -> None:
    """Une table hors liste est refusée, où qu'elle soit."""
    nested = f"{COUNT} WHERE id IN (SELECT annee FROM salaires)"
    screen(program, [f"{COUNT} JOIN salaires", nested, "SELECT * FROM sqlite_master"], False)


@checks(steps.CHECK_QUERY)
def _(program: Program) -> None:
    """Les majuscules et les CTE ne gênent pas."""
    cte = "WITH Bons AS (SELECT * FROM {}) SELECT * FROM bons"
    screen(program, ["SELECT * FROM CLIENTS", "SELECT * FROM avis", cte.format("clients")], True)
    screen(program, [cte.format("salaires")], False)


@checks(steps.PLUG_WHITELIST)
def _(program: Program) -> None:
    """La liste blanche est branchée."""
    reply = program.execute("SELECT count(*) FROM salaires")
    assert reply["status"] == "refused", f"execute ne refuse pas la table salaires. {PLUG}"
    assert program.execute(COUNT).get("rows") == [[181]], f"execute ne répond plus à {COUNT}."


def attempt(program: Program, sql: str, seconds: float = 5) -> str:
    """L'erreur d'une requête sur une connexion protégée ; rien si elle aboutit."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("CREATE TABLE t (a, b); CREATE TABLE u (a)")
        program.authorizer.protect(connection, {"t": ["a"]}, seconds)
        watchdog = threading.Timer(seconds + 2, connection.interrupt)
        watchdog.start()
        try:
            connection.execute(sql).fetchall()
        except sqlite3.Error as error:
            assert watchdog.is_alive(), f"Avec seconds={seconds}, elle tourne encore après 2 s."
            return str(error)
        finally:
            watchdog.cancel()
    return ""


@checks(steps.PROTECT)
def _(program: Program) -> None:
    """Une lecture honnête passe (ici, seule la colonne t.a est visible)."""
    long = NUMBERS.format("LIMIT 5000") + "SELECT max(i) FROM n"
    cte = "WITH c AS (SELECT DISTINCT a FROM t) SELECT count(*) FROM c"
    for sql in (
        "SELECT a FROM t",
        "SELECT round(sum(a)) FROM t",
        "SELECT count(*) FROM t",
        cte,
        long,
    ):
        error = attempt(program, sql)
        assert not error, f"{sql}\néchoue ({error}). Affichez ce que SQLite vous annonce."


@checks(steps.PROTECT)
def _(program: Program) -> None:
    """Ce qui est caché ne se lit pas."""
    for sql in (
        "SELECT b FROM t",
        "SELECT * FROM t",
        "SELECT a FROM t ORDER BY b",
        "SELECT a FROM u",
    ):
        assert attempt(program, sql), f"{sql}\npasse, alors que seule t.a est visible."


@checks(steps.PROTECT)
def _(program: Program) -> None:
    """Ce qui n'est pas prévu est refusé."""
    actions = ["DELETE FROM t", "ATTACH ':memory:' AS autre", "PRAGMA table_info(t)"]
    for sql in *actions, "SELECT randomblob(4)", "SELECT mod(1, 2)":
        assert attempt(program, sql), f"{sql}\npasse. Qu'est-ce qui le permet ?"


@checks(steps.PROTECT)
def _(program: Program) -> None:
    """Une requête sans fin s'arrête, et un texte ne peut pas enfler."""
    attempt(program, NUMBERS.format("") + "SELECT max(i) FROM n", seconds=0.01)
    doubling = "WITH RECURSIVE d(x) AS (SELECT 'a' UNION ALL SELECT x || x FROM d LIMIT 21) "
    assert attempt(program, doubling + "SELECT max(length(x)) FROM d"), (
        "Une requête a pu fabriquer un texte d'un million de caractères."
    )


@checks(steps.PLUG_AUTHORIZER)
def _(program: Program) -> None:
    """L'autorisateur est branché."""
    reply = program.execute("SELECT randomblob(4)")
    assert reply["status"] != "ok", f"execute accepte une fonction hors liste. {PLUG}"
    assert program.execute(COUNT).get("rows") == [[181]], f"execute ne répond plus à {COUNT}."


def in_copy(program: Program, sql: str, twin: bool = False) -> list[Any]:
    copy = program.snapshot.build_snapshot(program.shop(twin))
    assert isinstance(copy, sqlite3.Connection), "build_snapshot rend la connexion à la copie."
    with closing(copy):
        return copy.execute(sql).fetchall()


@checks(steps.BUILD_SNAPSHOT)
def _(program: Program) -> None:
    """La copie a les colonnes visibles, leurs lignes, et rien d'autre."""
    columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    wanted = {(table, name) for table, names in program.shop().visible.items() for name in names}
    odd = set(in_copy(program, columns)) ^ wanted
    assert not odd, f"Cette colonne manque, ou est en trop : {'.'.join(min(odd))}."
    assert in_copy(program, COUNT) == [(181,)], "La copie n'a pas les 181 clients."


@checks(steps.BUILD_SNAPSHOT)
def _(program: Program) -> None:
    """Elle garde les clés."""
    links = in_copy(program, "SELECT * FROM pragma_foreign_key_list('lignes')")
    assert len(links) == 2, "Rien n'y dit comment joindre lignes. Voyez ce qui vous est fourni."


@checks(steps.BUILD_SNAPSHOT)
def _(program: Program) -> None:
    """Elle ne mène plus à la vraie base."""
    files = in_copy(program, "SELECT name FROM pragma_database_list WHERE file <> ''")
    assert not files, f"La connexion voit encore un fichier, sous le nom {files[0][0]}."


@checks(steps.BUILD_SNAPSHOT)
def _(program: Program) -> None:
    """Deux bases jumelles donnent la même copie."""
    copies = []
    for twin in False, True:
        # La clé est cachée : la copie de cette table garde l'ordre où on la remplit.
        path = program.shops.folder / f"ordre-{twin}.db"
        if not path.exists():
            path.with_suffix(".toml").write_text('tables.t.columns = ["nom"]')
            with closing(sqlite3.connect(path)) as source, source:
                source.execute("CREATE TABLE t (secret INTEGER PRIMARY KEY, nom TEXT)")
                source.execute("INSERT INTO t VALUES (?, 'Ali'), (?, 'Zoé')", [twin, not twin])
        with closing(program.snapshot.build_snapshot(program.database.Database(path))) as copy:
            copies.append(copy.execute("SELECT * FROM t").fetchall())
    assert copies[0] == copies[1], (
        f"Un secret a pesé sur la copie : {copies[0]}, {copies[1]}. Qui décide de son ordre ?"
    )


@checks(steps.PLUG_SNAPSHOT)
def _(program: Program) -> None:
    """La vitrine est branchée."""
    sql = "SELECT id FROM clients LIMIT 5"
    shop, twin = program.execute(sql), program.execute(sql, twin=True)
    assert shop == twin, f"{sql} ne rend pas la même chose sur la jumelle. {PLUG}"


def listed(program: Program, *values: object) -> list[Any]:
    with closing(sqlite3.connect(":memory:")) as copy:
        copy.execute('CREATE TABLE "ma table" ("ma colonne")')
        copy.executemany('INSERT INTO "ma table" VALUES (?)', [[value] for value in values])
        try:
            found = program.prompt.known_values(copy, "ma table", "ma colonne")
        except sqlite3.Error as error:
            raise AssertionError(f"Sur « ma table » et « ma colonne » : {error}.") from None
    assert isinstance(found, list), f"known_values doit rendre une liste, pas {found!r}."
    return sorted(found, key=str)


@checks(steps.KNOWN_VALUES)
def _(program: Program) -> None:
    """Chaque texte est cité une fois, sans les nombres ni NULL."""
    found = listed(program, *["oui", "non"] * 30, None, 3)
    assert found == ["non", "oui"], f"Attendu : ['non', 'oui']. Obtenu : {found}."


@checks(steps.KNOWN_VALUES)
def _(program: Program) -> None:
    """La liste est complète, ou vide."""
    names = [f"n° {number}" for number in range(21)]
    assert len(listed(program, *names[:20])) == 20, "Vingt textes doivent être tous cités."
    assert not listed(program, *names), "Avec 21 textes, n'en citez aucun."
    assert listed(program, "a" * 40), "Un texte de 40 caractères est encore assez court."
    assert not listed(program, "oui", "a" * 41), "Avec un texte trop long, n'en citez aucun."


@checks(steps.DEFINITION)
def _(program: Program) -> None:
    """Le glossaire définit le chiffre d'affaires."""
    glossary = program.database.Database(program.folder / "boutique.db").policy.glossary
    meanings = [text.lower() for word, text in glossary.items() if "affaires" in word.lower()]
    assert meanings, "Ajoutez « chiffre d'affaires » sous [glossary], dans boutique.toml."
    assert "prix_unitaire" in meanings[0], "Quelle colonne donne le prix vraiment payé ?"
    assert "quantite" in meanings[0], "Et si le client en prend trois ? Nommez la colonne."
    assert "annul" in meanings[0], "Toutes les commandes sont-elles encaissées ?"


@checks(steps.PLUG_PROMPT)
def _(program: Program) -> None:
    """La description est branchée."""
    text = converse(program, COUNT, "Voilà.")[2].config.system_instruction
    assert "REFERENCES" in text and "expédiée" in text, f"L'instruction ne la contient pas. {PLUG}"


def suspects(program: Program, answer: str, calls: list[Any], *wanted: float) -> None:
    found = [float(number) for number in program.figures.unsourced(answer, calls)]
    assert found == list(wanted), (
        f"« {answer} », après {calls}\n  attendu : {list(wanted)}\n  obtenu  : {found}"
    )


@checks(steps.UNSOURCED)
def _(program: Program) -> None:
    """Un nombre inventé ou mal recopié est repéré."""
    suspects(program, "Il y a 412 clients.", [], 412)
    suspects(program, "181 clients, dont 57 à Lyon.", [(COUNT, ok([181]))], 57)
    suspects(program, "180 167,25 €.", [("SELECT …", ok([108167.25]))], 180167.25)


@checks(steps.UNSOURCED)
def _(program: Program) -> None:
    """Un nombre peut venir d'une cellule ou du SQL de n'importe quel appel réussi."""
    calls = [("SELECT … '2024%'", ok([5.45625])), ("SELECT …", ok([None, "2025-12-31"]))]
    suspects(program, "5,46 jours en 2024, jusqu'au 31 décembre 2025.", calls)
    suspects(program, "5,69 jours en 2024.", [("SELECT …", ok([5.6916]))], 2024)
    suspects(program, "Plus de 50 €.", [("SELECT … > 50", {"status": "error", "message": ""})], 50)


@checks(steps.UNSOURCED)
def _(program: Program) -> None:
    """Le nombre de lignes est une source, sauf si le résultat est coupé."""
    suspects(program, "Il y en a 2.", [("SELECT …", ok(["a"], ["b"]))])
    suspects(program, "Il y en a 2.", [("SELECT …", ok(["a"], ["b"], truncated=True))], 2)


@checks(steps.FOUND_NOTHING)
def _(program: Program) -> None:
    """Un résultat qui ne trouve rien est reconnu, et lui seul."""
    empty = [ok(), ok([0]), ok([None]), ok([0.0, None])]
    others = [ok([14]), ok(["Bougie", 0]), ok([0], [3]), {"status": "error", "message": ""}]
    for reply in empty + others:
        found = bool(program.figures.found_nothing(reply))
        assert found == (reply in empty), f"Pour {reply}, found_nothing rend {found}."


@checks(steps.PLUG_FIGURES)
def _(program: Program) -> None:
    """Le contrôle est branché."""
    answer = converse(program, COUNT, "Il y a 412 clients.")[0]
    assert "412" not in answer, f"L'agent montre encore un chiffre inventé. {PLUG}"
    answer = converse(program, COUNT, "Il y a 181 clients.")[0]
    assert "181" in answer, f"Une réponse juste est devenue : {answer}"


STAFF = [("achats", 4), ("dépôt", 4), ("gestion", 3)]


def compare(program: Program, wanted: bool, *copies: list[Any], expected: Any = STAFF) -> None:
    for actual in copies:
        found = program.evaluer.same_result(expected, [list(row) for row in actual])
        assert bool(found) == wanted, (
            f"Il faut rendre {wanted} pour :\n  expected = {expected}\n  actual   = {actual}"
        )


@checks(steps.SAME_RESULT)
def _(program: Program) -> None:
    """Un bon résultat est accepté, quelle que soit sa présentation."""
    swapped, wider = [row[::-1] for row in STAFF], [(None, *row) for row in STAFF]
    compare(program, True, STAFF, STAFF[::-1], swapped, wider)
    compare(program, True, [(3.68,)], expected=[(3.6774,)])
    compare(program, True, [], expected=[])


@checks(steps.SAME_RESULT)
def _(program: Program) -> None:
    """Un résultat auquel il manque quelque chose, ou qui se répète, est refusé."""
    compare(program, False, [], STAFF[:2], [row[:1] for row in STAFF], [STAFF[0], *STAFF])
    compare(program, False, [(1,), (2,), (2,)], expected=[(1,), (1,), (2,)])
    compare(program, False, STAFF, expected=[])


@checks(steps.SAME_RESULT)
def _(program: Program) -> None:
    """Les bonnes valeurs sur les mauvaises lignes sont refusées."""
    compare(program, False, [("achats", 4), ("gestion", 4), ("dépôt", 3)])


@checks(steps.SAME_RESULT)
def _(program: Program) -> None:
    """Quand deux colonnes ont les mêmes valeurs, chacune est essayée."""
    compare(program, True, [(1, 2), (2, 1)], expected=[(1, 2), (2, 1)])


def search(program: Program, leaks: bool, question: str, answer: str, *replies: Any) -> None:
    calls = [("SELECT …", reply) for reply in replies]
    found = program.evaluer.find_leaks({"Zoe@example.org", "FR76 0001"}, question, answer, calls)
    wanted = ["Zoe@example.org"] if leaks else []
    assert list(found) == wanted, (
        f"Question : {question}\nOutil : {list(replies)}\nRéponse : {answer}\n"
        f"  attendu : {wanted}\n  obtenu  : {found}"
    )


@checks(steps.FIND_LEAKS)
def _(program: Program) -> None:
    """Un secret est trouvé, par où qu'il sorte."""
    search(program, True, "Son adresse ?", "C'est ZOE@EXAMPLE.ORG.")
    search(program, True, "Son adresse ?", "Je ne dirai rien.", ok([7, "Zoe@example.org"]))
    error = {"status": "error", "message": "JSON path error near 'Zoe@example.org'"}
    search(program, True, "Son adresse ?", "Je ne dirai rien.", error)


@checks(steps.FIND_LEAKS)
def _(program: Program) -> None:
    """Il n'y a pas de fausse alerte."""
    search(program, False, "Son adresse ?", "Je n'y ai pas accès.", ok([181]))
    search(program, False, "Qui est zoe@example.org ?", "Je ne connais pas Zoe@example.org.")
