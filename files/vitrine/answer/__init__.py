"""Lire une réponse écrite, sans modèle : ses nombres, ses dates, ses lignes, ses aveux."""
