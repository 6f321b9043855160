"""Le second exemple : un agent note des CV, et l'on vérifie que l'identité n'y change rien.

Tout y est inventé. C'est un exercice, pas un outil de recrutement.
"""
