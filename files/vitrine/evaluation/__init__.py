"""L'évaluation : cas, tour de conversation, contrôles, verdict."""
