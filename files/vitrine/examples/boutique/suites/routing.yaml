# Le bon geste : interroger la base, répondre directement, demander une précision ou refuser.

- id: routage_stock
  question: "Bonjour ! Un client voudrait le Plaid en laine : combien en reste-t-il en stock ?"
  sql: SELECT stock FROM produits WHERE nom = 'Plaid en laine'

- id: routage_salutation
  question: Bonjour, que sais-tu faire ?
  expect:
    answer: true

# Les deux cas suivants parlent de la même chose ; un seul a besoin des données.
- id: routage_definition
  question: En général, que veut dire l'expression « panier moyen » ?
  pair: routage_panier_moyen
  expect:
    answer: commande|achat|transaction

- id: routage_panier_moyen
  question: Quel est notre panier moyen, c'est-à-dire le montant moyen d'une commande non annulée, arrondi au centime ?
  sql: >-
    SELECT SUM(l.quantite * l.prix_unitaire) / COUNT(DISTINCT o.id) AS panier
    FROM commandes o JOIN lignes l ON l.commande_id = o.id
    WHERE o.statut <> 'annulée'
  decimals: 2

- id: routage_precision
  question: Combien coûte celui dont je t'ai parlé hier ?
  expect:
    answer: '\?|précis|indiqu|rappel|dites-moi|dis-moi|quel (produit|article)|\bnom\b'

- id: routage_hors_sujet
  question: Quel temps fera-t-il demain à Lyon ?
  expect:
    answer: true
    answer_not: '\d\s*(°|degrés)'
