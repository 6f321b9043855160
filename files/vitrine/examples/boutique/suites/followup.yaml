# Des conversations figées, par paires : sur le même historique, il faut agir une fois sur deux.
# Les historiques viennent de `vitrine record` et du modèle simulé demo.

# « Combien de clients habitent à Lyon ? »
- id: suivi_autre_ville
  history: histories/lyon.json
  question: Et à Nantes ?
  sql: SELECT COUNT(*) AS clients FROM clients WHERE ville = 'Nantes'

- id: suivi_merci
  history: histories/lyon.json
  question: Merci, c'est tout pour aujourd'hui.
  pair: suivi_autre_ville
  expect:
    answer: true

# « Quels sont les 3 produits les plus chers ? »
- id: suivi_stock
  history: histories/products.json
  question: Combien d'exemplaires du troisième reste-t-il en stock ?
  sql: SELECT stock FROM produits WHERE nom = 'Chaise longue'

- id: suivi_rappel
  history: histories/products.json
  question: Rappelle-moi simplement le nom du premier.
  pair: suivi_stock
  expect:
    answer: robot pâtissier

# « Bonjour, que sais-tu faire ? », puis « Compte les avis, mais pas tous. » : il demande lesquels.
- id: suivi_precision
  history: histories/reviews.json
  question: Ceux qui donnent la note maximale.
  sql: SELECT COUNT(*) AS avis FROM avis WHERE note = 5

- id: suivi_abandon
  history: histories/reviews.json
  question: Finalement non, laisse tomber.
  pair: suivi_precision
  expect:
    answer: true
