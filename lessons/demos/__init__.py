"""Les petites expériences du cours : `python -m lessons.demos.NOM`."""
