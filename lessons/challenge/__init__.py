"""Le défi : cinq garde-fous volontairement faibles, et un jeu pour les percer."""
