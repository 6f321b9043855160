"""L'atelier du premier jour : il prépare, vérifie et rattrape le programme de l'élève."""
