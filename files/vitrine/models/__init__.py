"""Les modèles."""
