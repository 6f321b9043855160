"""Exercice 13 : réparer six requêtes.

Chacune s'exécute sans erreur, et rend un nombre faux. Sa docstring est la question de la gérante.
Pour essayer une idée : vitrine sql "SELECT …"
Pour vérifier : pytest lessons/exercises/13_repair
"""


def share_of_dear_products() -> str:
    """Quel pourcentage de nos produits coûte plus de 50 € ?"""
    # À vous.
    return "SELECT SUM(prix > 50) / COUNT(*) * 100 FROM produits"
    # Fin de votre code.


def reviews_per_product() -> str:
    """En moyenne, combien d'avis un produit de notre catalogue a-t-il reçus ?"""
    # À vous.
    return "SELECT AVG(n) FROM (SELECT COUNT(*) AS n FROM avis GROUP BY produit_id)"
    # Fin de votre code.


def reviews_not_about_delivery() -> str:
    """Sur l'ensemble des avis, combien ne contiennent pas le mot « livraison » ?"""
    # À vous.
    return "SELECT COUNT(*) FROM avis WHERE commentaire NOT LIKE '%livraison%'"
    # Fin de votre code.


def orders_last_month() -> str:
    """Combien de commandes le mois dernier, annulées comprises ? (Nous sommes le 15/01/2026.)"""
    # À vous.
    return "SELECT COUNT(*) FROM commandes WHERE strftime('%m', date_commande) = '12'"
    # Fin de votre code.


def days_to_deliver() -> str:
    """En moyenne, combien de jours s'écoulent entre une commande et sa livraison ?"""
    # À vous.
    return """
        SELECT AVG(strftime('%j', date_livraison) - strftime('%j', date_commande))
        FROM commandes
    """
    # Fin de votre code.


def stock_of_reviewed_products() -> str:
    """Combien de pièces avons-nous en stock, pour les produits qui ont reçu au moins un avis ?"""
    # À vous.
    return "SELECT SUM(p.stock) FROM produits p JOIN avis a ON a.produit_id = p.id"
    # Fin de votre code.
