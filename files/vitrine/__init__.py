"""Vitrine : un agent text-to-SQL qui ne voit que ce qu'on lui montre."""
