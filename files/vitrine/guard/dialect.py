"""Le SQLite de sqlglot, sans les mots-clés qu'il hérite d'autres moteurs."""

from sqlglot.dialects.sqlite import SQLite

# Pour SQLite, ce sont des noms comme les autres : une colonne peut s'appeler grant ou interval.
_FOREIGN = """ANTI ANY ASOF CUBE DESCRIBE FETCH GRANT ILIKE INTERVAL LATERAL LOCK OVERLAPS
    PARTITIONED_BY QUALIFY REVOKE RLIKE ROLLUP SEMI STRAIGHT_JOIN TABLESAMPLE UNCACHE XOR"""


class PlainSQLite(SQLite):
    class Tokenizer(SQLite.Tokenizer):
        KEYWORDS = {  # noqa: RUF012 (attribut prévu par sqlglot)
            word: kind
            for word, kind in SQLite.Tokenizer.KEYWORDS.items()
            if word not in _FOREIGN.split()
        }
