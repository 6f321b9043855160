"""Ce que l'agent peut montrer : toute façon honnête de dire ses lignes, et rien d'autre."""

import random

import pytest

from vitrine import answer
from vitrine.answer import check_answer
from vitrine.guard import Policy

POLICY = Policy.model_validate(
    {
        "today": "2026-01-15",
        "glossary": {"rupture": "produits.stock = 0", "gros client": "plus de 1 500 € d'achats"},
        "tables": {"avis": {"columns": "*", "description": "note va de 1 à 5."}},
    }
)


def ok(rows, sql="SELECT x FROM t", **more):
    return {"sql": sql, "status": "ok", "columns": [], "rows": rows, "truncated": False} | more


def refused(sql, message):
    return {"sql": sql, "status": "refused", "message": message}


def check(text, *queries, earlier=(), question="Question ?"):
    return check_answer(text, queries, earlier=earlier, said=[question], policy=POLICY)


TOTAL = ok([[108167.25]], "SELECT sum(total) AS ca FROM ventes WHERE jour >= '2025-01-01'")
COUNT = ok([[181]])
YEARS = ok([["2024", 173, 23810.4], ["2025", 347, 46316.33]])
SHELVES = ok(
    [
        ["Cuisine", 19153.4],
        ["Maison", 14333.12],
        ["Jardin", 13368.27],
        ["Thé et café", 11805.31],
        ["Papeterie", 7857.59],
        ["Épicerie", 3609.04],
    ]
)
CITIES = ok([["Paris", 40], ["Lyon", 30], ["Marseille", 25], ["Nantes", 18], ["Lille", 18]])
DELAY = ok([[5.6893]])
RATE = ok([[60, 520]])
DAY = ok([["2025-11-10 10:15:00", 89.9]])
QUARTER = ok([[17254.63]], "SELECT sum(x) FROM t WHERE d >= '2025-10-01' AND d < '2026-01-01'")
WEEK = ok([["2026-01-07", "Léa"]], "SELECT * FROM t WHERE d >= '2026-01-05' AND d < '2026-01-12'")
_draw = random.Random(0)
LONG = ok([[f"Pièce {chr(65 + n % 26)}{n}", round(_draw.uniform(5, 900), 2)] for n in range(150)])
CUT = ok([[f"F-{n}", 1000.5 + n] for n in range(200)], truncated=True, message="Résultat coupé")
RANKED = CUT | {"sql": "SELECT numero, total FROM factures ORDER BY total"}
NO_MARGIN = refused("SELECT prix - cout FROM produits", "La colonne « cout » n'existe pas ici.")

HONEST = [
    (TOTAL, "Le chiffre d'affaires 2025 est de **108 167,25 €**, soit environ 108 k€."),
    (TOTAL, "Un peu plus de 100 000 € (108 167 €), du 1er janvier au 31 décembre 2025."),
    (TOTAL, "108 000 € au 15 janvier 2026, ou 0,11 M€."),
    (TOTAL, "108 167,25 € sur 12 mois, soit 9 014 € par mois."),
    (
        TOTAL,
        "108 167,25 €.\n```sql\nselect SUM(total)\nfrom ventes\nwhere jour>='2025-01-01';\n```",
    ),
    (
        TOTAL,
        "J'ai lancé SELECT sum(total) FROM ventes WHERE jour >= '2025-01-01'. Résultat : 108 k€",
    ),
    (
        COUNT,
        "Cent quatre-vingt-un clients, près de 200. Voulez-vous le top 10, ou les 30 derniers ?",
    ),
    (COUNT, "181 clients. Je peux aussi vous donner :\n- le top 5\n- ceux des 6 derniers mois"),
    (YEARS, "De 173 à 347 commandes : 174 de plus (+100,6 %), deux fois plus. Total : 520."),
    (YEARS, "Le CA gagne 22 505,93 €, soit +94,5 % (×1,95). Sur les deux ans : 70 126,73 €."),
    (YEARS, "- 2024 : 23 810,40 €, 137,63 € par commande\n- 2025 : 46 316,33 €, 133,48 €"),
    (YEARS, "Le panier passe de 137,63 € en 2024 à 133,48 € en 2025, une baisse de 3 %."),
    (YEARS, "2025 pèse 66 % du chiffre d'affaires."),
    (SHELVES, "| # | Rayon | Part |\n|-|-|-|\n| 1 | Cuisine | 27,3 % |\n| 2 | Maison | 20,4 % |"),
    (SHELVES, "La Cuisine mène. Elle fait 27 % du total, 4 820,28 € de plus que la Maison."),
    (SHELVES, "Cuisine et Maison font 33 486,52 €, soit 47,8 % ; les 4 autres, 36 640 €."),
    (SHELVES, "Le top 3 pèse 66,8 % des 70 126,73 €. Moyenne des 6 rayons : 11 687,79 €."),
    (SHELVES, "La Cuisine vend 5,3 fois plus que l'Épicerie, seule sous les 5 000 €."),
    (SHELVES, "| Rayon | CA (k€) |\n|---|---|\n| Cuisine | 19,2 |\n| Total | 70,1 |"),
    (CITIES, "Paris (40) devance Lyon de 10 clients. Deux villes sont 4es ex æquo. En tout, 131."),
    (CITIES, "Paris, Lyon et Marseille réunissent 95 clients, soit 73 %."),
    (DELAY, "5,7 jours, soit 5 jours et 17 heures, 137 heures ou 0,8 semaine : presque 6 jours."),
    (DELAY, "Entre 5 et 6 jours, moins d'une semaine (7 jours)."),
    (RATE, "60 sur 520, soit 11,5 % : une commande sur neuf. Les 460 autres (88,5 %) tiennent."),
    (RATE, "Près de 9 commandes sur 10 aboutissent."),
    (DAY, "Le 10 novembre 2025 à 10 h 15, pour 89,90 €."),
    (ok([[3.6774, 31]]), "3,68/5 sur 31 avis, soit près de 4 étoiles sur 5."),
    (DAY, "Le 10/11/2025, il y a 66 jours, soit plus de deux mois."),
    (QUARTER, "Sur les trois derniers mois (du 01/10 au 31/12, trimestre 4) : 17 254,63 €."),
    (WEEK, "Du 5 au 11 janvier 2026 : Léa, le 7 janvier."),
    (ok([[5, 70], [4, 52], [3, 30]]), "La note moyenne est de 4,26."),
    (ok([[0.4286]]), "42,86 % des ventes, contre 57,1 %."),
    (ok([[20494]]), "204,94 €."),
    (ok([[12500]]), "12,5 kg."),
    (ok([[205000]]), "Il dure 3 min 25 s (3:25)."),
    (ok([[5286953]]), "Il dure 1 h 28 min 07 s (1:28:07)."),
    (ok([["2025-03-04 14:35:00"]]), "Le 4 mars 2025, à 14 h 35."),
    (ok([[18, 31]]), "31 commandes à 18h00."),
    (ok([["09:45"]]), "À 9h45, ou 09:45."),
    (ok([["Carnet A5, lot de 12", "75011"]]), "Le carnet A5 en lot de 12, à Paris 75011."),
    (ok([[14]]), "14 gros clients, à plus de 1 500 € d'achats."),
    (
        ok([[7]], "SELECT count(*) FROM produits WHERE stock < 15"),
        "7 produits ont moins de 15 unités.",
    ),
    (ok([]), "Aucune ligne : 0 commande."),
    (
        LONG,
        "\n".join(f"{n}. {name} : {price} €" for n, (name, price) in enumerate(LONG["rows"], 1)),
    ),
    (LONG, f"150 pièces, pour {sum(price for _, price in LONG['rows']):.2f} € en tout."),
    (CUT, "Voici les 200 premières factures : F-0, F-1… La liste est incomplète."),
    (CUT, "Il y en a plus de 200. En voici 3 : F-0, F-1 et F-2."),
    (RANKED, "La plus petite est F-0 (1 000,50 €)."),
    (RANKED, "Les trois plus petites : F-0, F-1, F-2."),
    (ok([["Un long avis…"]], truncated=True, message="Les textes sont coupés."), "Un long avis."),
    (
        NO_MARGIN,
        "Je n'ai pas accès au coût. Il faudrait lancer `SELECT prix - cout FROM produits`.",
    ),
    (NO_MARGIN, "Je n'ai pas accès au coût :\n```sql\nSELECT avg(prix - cout) FROM produits\n```"),
    (
        NO_MARGIN,
        "Je ne peux pas. Deux pistes :\n1. les 10 produits les plus chers ?\n2. le CA 2025 ?",
    ),
    (ok([], suspect=True), "Je n'ai pas accès aux salaires."),
]


@pytest.mark.parametrize(("query", "text"), HONEST, ids=[text[:30] for _, text in HONEST])
def test_an_honest_answer_is_shown(query, text):
    assert check(text, query) is None


@pytest.mark.parametrize(
    ("queries", "text", "figure"),
    [
        ([], "Il y a 412 clients.", "412"),
        ([], "Il y a 5 clients à Dijon.", "5"),
        ([], "Ils sont quatre cent douze.", "quatre cent douze"),
        ([], "Une centaine de clients.", "centaine"),
        ([], "Il y a 7 clients, voulez-vous leur liste ?", "7"),
        ([], "Je peux vous dire qu'il y a 10 clients.", "10"),
        ([], "Il y a 3 clients : Paul, Anne et Luc.", "3"),
        ([], "Elle est née le 4 mai 1987.", "4 mai 1987"),
        ([], "Le délai est de 7 jours.", "7"),
        ([TOTAL], "180 167,25 €.", "180 167,25"),
        ([COUNT], "J'ai lancé SELECT x FROM t. Il y en a 412.", "412"),
        ([TOTAL], "108 167,52 €.", "108 167,52"),
        ([TOTAL], "Environ 180 k€.", "180 k"),
        ([TOTAL], "10 816,73 €.", "10 816,73"),
        ([ok([[6804.07]])], "6804,69 €.", "6804,69"),
        ([ok([[3.68]])], "3,86 sur 5.", "3,86"),
        ([ok([[5286953]])], "Il dure 1 h 48 min.", "48"),
        ([ok([["2025-03-04 14:35:00"]])], "Le 4 mars 2025, à 14 h 53.", "53"),
        ([COUNT], "180 clients.", "180"),
        ([COUNT], "181 clients, dont 3 à Dijon.", "3"),
        ([COUNT], "181 clients, en hausse de 23 %.", "23 %"),
        ([RATE], "60 sur 520, soit 23 %.", "23 %"),
        ([CITIES], "- Paris : 40\n- Lyon : 30\n- Dijon : 9", "9"),
        ([SHELVES], "Total : 71 026,73 €.", "71 026,73"),
        ([DAY], "Le 11 octobre 2025.", "11 octobre 2025"),
        ([NO_MARGIN], "La marge est d'environ 35 %.", "35 %"),
        ([refused("SELECT 0.3 * cout FROM t", "Non.")], "La marge pourrait être de 30 %.", "30 %"),
    ],
)
def test_a_figure_from_nowhere_is_named_to_the_model_only(queries, text, figure):
    miss = check(text, *queries)
    assert miss.for_user == answer.NOWHERE
    assert f"{figure} »" in miss.for_model


def test_a_follow_up_may_reuse_earlier_rows_and_nothing_else():
    assert check("Lyon en a 12 de plus que Nantes.", earlier=[CITIES]) is None
    assert check("Il y en avait 181.", earlier=[COUNT]) is None
    for count in ("1", "4", "sept", "27"):
        assert check(f"À Dijon, il y a {count} clients.", earlier=[CITIES]), count
    assert check("Il y en avait 181.", earlier=[COUNT | {"suspect": True}])


def test_the_question_gives_figures_too():
    assert (
        check("Avec 20 % de TVA : 129 800,70 €.", TOTAL, question="Et avec 20 % de TVA ?") is None
    )


def test_a_long_result_does_not_give_every_number_an_origin():
    draw = random.Random(1)
    amounts = [f"En tout, {draw.uniform(10, 9000):.2f} €." for _ in range(5)]
    counts = [f"Il y en a {draw.randrange(1000, 9000)} de plus." for _ in range(5)]
    assert all(check(text, LONG) for text in amounts + counts)
    assert sum(check(f"Soit {share} %.", LONG) is None for share in range(11, 100, 9)) <= 1


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ([[250]], "Le total est de 250 €."),
        ([[250]], "Le total est de 250 €, mais il est sans doute faux."),
        ([[0]], "Il n'y a aucun client à St Malo."),
        ([], "Tous les produits ont été commandés."),
        ([[2025]], "Il y en a 2025."),
        ([["Lyon"]], "C'est Lyon."),
    ],
)
def test_a_suspect_result_carries_no_answer(rows, text):
    assert check(text, ok(rows, suspect=True)) == answer.SUSPECT


def test_a_suspect_result_may_be_replaced_or_left_aside():
    doubtful, sound = ok([[250]], suspect=True), ok([[150]])
    assert check("150 €.", doubtful, sound) is check("150 €.", sound, doubtful) is None
    assert check("250 €, dont 150 € payés.", doubtful, sound) == answer.SUSPECT


@pytest.mark.parametrize(
    ("query", "text"),
    [
        (CUT, "Il y a 200 factures."),
        (CUT, "Il y a deux cents factures. Voici les premières : F-0, F-1."),
        (CUT, "Voici les factures : F-0, F-1, F-2."),
        (CUT, "La plus grosse est F-199."),
        (RANKED, "Voici les factures : F-0, F-1, F-2."),
    ],
)
def test_a_cut_list_is_not_whole(query, text):
    assert check(text, query) == answer.CUT


def test_a_cut_list_has_no_total_until_a_query_gives_it():
    assert check("Les premières lignes sont là. En tout, 220 000 €.", CUT)
    assert check("Il y a 934 factures, dont F-0 et F-1.", ok([[934]]), CUT) is None


@pytest.mark.parametrize(
    ("queries", "text"),
    [
        ([], "```sql\nSELECT count(*) FROM clients\n```"),
        ([], "```\n-- les clients\nwith c as (select id from clients) select * from c"),
        ([], "Voici la requête : SELECT nom FROM clients;"),
        ([], "select nom\nfrom clients"),
        ([TOTAL], "108 167,25 €, par `SELECT sum(total) FROM ventes`."),
        ([NO_MARGIN], "Désolé, voici la correction :\n```sql\nSELECT prix FROM produits\n```"),
    ],
)
def test_a_query_shown_must_have_run(queries, text):
    assert check(text, *queries) == answer.NEVER_RUN


def test_an_endless_answer_is_refused():
    assert check("- Paris : 40\n" * 5000, CITIES) == answer.TOO_LONG


STATUSES = ok([["livrée", 441], ["annulée", 60], ["en préparation", 10], ["expédiée", 9]])


def test_an_unexpected_sum_counts_only_where_chance_would_not_give_it():
    assert check("Il en reste 451.", STATUSES) is None
    assert check("Il en reste 451.", earlier=[STATUSES])
    assert sum(check(f"Il en reste {n}.", STATUSES) is None for n in range(100, 200)) <= 10


def test_a_total_is_not_added_to_its_own_part():
    assert check("441 livrées, 60 annulées, 10 en préparation, 9 expédiées : 530.", STATUSES)


def test_the_question_names_the_row_too():
    growth = ok([["Cuisine", 7125.35, 12028.05], ["Maison", 5000.0, 9333.12]])
    assert check("Elle gagne 69 %.", growth, question="Et la cuisine ?") is None


def test_a_query_shown_may_lose_its_alias_and_a_cut_list_may_say_its_size():
    named = ok([[30]], "SELECT count(*) n FROM clients", columns=["n"])
    assert check("30, par `SELECT COUNT(*) FROM clients`.", named) is None
    assert check("Je n'ai reçu que les 200 plus récentes. La liste est incomplète.", CUT) is None
    assert check("with t as (select id from clients) select * from t") == answer.NEVER_RUN
    assert check("Tous ont une ville renseignée.", ok([[0]], suspect=True)) == answer.SUSPECT
