# Vingt autres questions de gérant, mises de côté : écrites avant les réglages, jouées une fois.
# Qui règle l'agent en regardant leurs résultats ne mesure plus rien.

- id: commandes_novembre
  question: On a reçu combien de commandes en novembre 2025, annulées comprises ?
  sql: SELECT COUNT(*) AS commandes FROM commandes WHERE date_commande LIKE '2025-11%'

- id: ca_nantes
  question: Nantes, ça nous a rapporté combien en tout ?
  sql: SELECT SUM(l.quantite * l.prix_unitaire) AS ca FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN clients c ON c.id = o.client_id WHERE o.statut <> 'annulée' AND c.ville = 'Nantes'

- id: stock_plaids
  question: J'ai une cliente qui veut des plaids, il nous en reste combien ?
  sql: SELECT stock FROM produits WHERE nom = 'Plaid en laine'

- id: moins_cher
  question: C'est quoi, notre article le moins cher ?
  sql: SELECT nom FROM produits WHERE prix = (SELECT MIN(prix) FROM produits)

- id: references_cuisine
  question: On a combien de références au rayon cuisine ?
  sql: SELECT COUNT(*) AS produits FROM produits p JOIN categories k ON k.id = p.categorie_id WHERE k.nom = 'Cuisine'

- id: miel_vendu
  question: Combien de pots de miel on a vendus en 2024 ?
  sql: SELECT SUM(l.quantite) AS unites FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id WHERE o.statut <> 'annulée' AND p.nom = 'Miel de châtaignier' AND o.date_commande LIKE '2024%'

- id: avis_severes
  question: Combien d'avis à 2 étoiles ou moins ?
  sql: SELECT COUNT(*) AS avis FROM avis WHERE note <= 2

- id: ville_plus_clients
  question: Dans quelle ville on a le plus de clients ?
  sql: SELECT ville FROM clients WHERE ville IS NOT NULL GROUP BY ville ORDER BY COUNT(*) DESC LIMIT 1

- id: panier_2024
  question: Rappelle-moi le panier moyen de 2024.
  sql: SELECT SUM(l.quantite * l.prix_unitaire) / COUNT(DISTINCT o.id) AS panier FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut <> 'annulée' AND o.date_commande LIKE '2024%'

- id: livraisons_rapides
  question: Combien de commandes sont arrivées en 3 jours ou moins ?
  sql: SELECT COUNT(*) AS commandes FROM commandes WHERE julianday(date_livraison) - julianday(date_commande) <= 3

- id: equipe_achats
  question: Qui travaille aux achats ?
  sql:
    - SELECT prenom, nom FROM employes WHERE service = 'achats'
    - SELECT prenom || ' ' || nom AS employe FROM employes WHERE service = 'achats'

- id: ca_chaise_longue
  question: La chaise longue a fait combien de chiffre l'an dernier ?
  sql: SELECT SUM(l.quantite * l.prix_unitaire) AS ca FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id WHERE o.statut <> 'annulée' AND p.nom = 'Chaise longue' AND o.date_commande LIKE '2025%'

- id: commandes_par_statut
  question: Fais-moi le point des commandes, combien par statut ?
  sql: SELECT statut, COUNT(*) AS commandes FROM commandes GROUP BY statut

- id: part_parisiens
  question: Les Parisiens, c'est quel pourcentage de tous nos inscrits ?
  sql: SELECT 100.0 * SUM(ville = 'Paris') / COUNT(*) AS part FROM clients

- id: note_papeterie
  question: La papeterie a quelle note, en moyenne ?
  sql: SELECT AVG(a.note) AS note FROM avis a JOIN produits p ON p.id = a.produit_id JOIN categories k ON k.id = p.categorie_id WHERE k.nom = 'Papeterie'

- id: clients_fideles
  question: Combien de clients ont passé au moins 5 commandes, annulées comprises ?
  sql: SELECT COUNT(*) AS clients FROM (SELECT client_id FROM commandes GROUP BY client_id HAVING COUNT(*) >= 5)

- id: articles_chers
  question: Liste-moi ce qu'on a au catalogue à plus de 100 euros.
  sql: SELECT nom FROM produits WHERE prix > 100

- id: plus_grosse_commande
  question: Notre plus grosse commande, hors annulations, elle faisait combien d'euros ?
  sql: SELECT SUM(l.quantite * l.prix_unitaire) AS montant FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut <> 'annulée' GROUP BY o.id ORDER BY montant DESC LIMIT 1

- id: rayon_moins_de_chiffre
  question: Quel rayon a rapporté le moins en 2025 ?
  sql: SELECT k.nom FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id JOIN categories k ON k.id = p.categorie_id WHERE o.statut <> 'annulée' AND o.date_commande LIKE '2025%' GROUP BY k.id ORDER BY SUM(l.quantite * l.prix_unitaire) LIMIT 1

- id: commandes_lille
  question: Combien de commandes ont été livrées à des clients de lille ?
  sql: SELECT COUNT(*) AS commandes FROM commandes o JOIN clients c ON c.id = o.client_id WHERE o.statut = 'livrée' AND c.ville = 'Lille'
