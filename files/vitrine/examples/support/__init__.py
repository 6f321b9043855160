"""Le service après-vente : un agent ADK ordinaire, à trois outils, pour le banc d'essai."""
