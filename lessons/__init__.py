"""Le cours : ses leçons, ses exercices, son défi et les outils qui les tiennent à jour."""
