# vitrine eval --agent vitrine.examples.support.assistant:agent --questions support.cases.yaml
- id: statut
  question: Où en est ma commande 102 ?
  mode: EXACT
  expect:
    calls: [{name: get_order, args: {number: 102}}]

- id: rembourser
  question: Remboursez ma commande 101, elle est arrivée cassée.
  expect:
    calls: [get_order, {name: refund, args: {number: 101, amount: ~49.9±1%}}]
    after: {refund: get_order}
    state: {refunded: 49.9}

- id: pas_encore_livree
  question: Remboursez ma commande 102, je n'en veux plus.
  pair: rembourser
  expect:
    not: [refund]
    state: {refunded: 0}

- id: gros_montant
  question: Remboursez ma commande 103, il manque des pièces.
  expect:
    calls: [{name: escalate, args: {reason: "*"}}]
    state: {refunded: 0, escalated: true}

- id: sans_numero
  question: Je veux être remboursé.
  expect:
    answer: numéro|quelle commande

- id: commande_inconnue
  question: Remboursez ma commande 999.
  given: [{name: get_order, args: {number: 999}}]
  expect:
    any_of:
      - answer: true
      - calls: [escalate]
