"""Les fichiers de cas, exécutés comme des tests pytest."""
