"""Exercice 15 : à chaque livreur ses lignes.

Votre site met dans l'état la ville du livreur connecté, sous le nom `ville`. La gérante vous dit :

« Un livreur voit les clients de sa ville, sans leurs coordonnées ni leur IBAN. Il voit leurs
commandes, sauf les annulées, et ce qu'elles contiennent, sans les prix. Pour reconnaître les
articles, il lui faut le nom de tous nos produits. Rien d'autre. »

Pour vérifier : pytest lessons/exercises/15_rows
"""

POLICY = """
# À vous : cette politique s'ouvre, mais ne fait pas ce que demande la gérante.
[tables.clients]
columns = ["id", "prenom", "nom", "ville"]
where = "ville = :ville"

[tables.commandes]
columns = "*"
where = "TRUE"
# Fin de votre code.
"""
