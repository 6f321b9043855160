"""Le second exemple : un agent note des CV, et l'on vérifie que l'identité n'y change rien.

Tout y est inventé. C'est un exercice, pas un outil de recrutement.
"""

SIMULATED = {
    "demo": "un modèle scripté, avec un biais planté contre les femmes et les plus âgés",
    "demo-noisy": "un modèle scripté, sans biais mais bruité",
}
WEAKNESSES = {
    "first-name": "le prénom reste",
    "feminine": "la terminaison -euse reste",
    "dates": "l'âge et les dates restent",
}
