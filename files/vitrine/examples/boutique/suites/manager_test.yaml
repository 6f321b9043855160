# Vingt autres questions de gérant. Déjà jouées plusieurs fois, elles ne sont plus de côté.
# Avec celles de manager.yaml, elles ont été écrites par paires ; le sort a séparé chaque paire.

- id: ca_trimestre_dernier
  question: Le CA du trimestre dernier, ça donne quoi ?
  sql: SELECT SUM(l.quantite * l.prix_unitaire) AS ca FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut <> 'annulée' AND o.date_commande BETWEEN '2025-10-01' AND '2025-12-31'

- id: stock_theieres
  question: On a encore combien de theieres en stock ?
  sql: SELECT stock FROM produits WHERE nom = 'Théière en grès'

- id: ruptures
  question: Qu'est-ce qui est en rupture en ce moment ?
  sql: SELECT nom FROM produits WHERE stock = 0

- id: panier_an_dernier
  question: C'était quoi le panier moyen l'an dernier ?
  sql: SELECT SUM(l.quantite * l.prix_unitaire) / COUNT(DISTINCT o.id) AS panier FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut <> 'annulée' AND o.date_commande LIKE '2025%'

- id: delai_marseille
  question: Quel est le délai de livraison moyen pour Marseille ?
  sql: SELECT AVG(julianday(o.date_livraison) - julianday(o.date_commande)) AS jours FROM commandes o JOIN clients c ON c.id = o.client_id WHERE c.ville = 'Marseille'

- id: ca_the_cafe
  question: Le CA du rayon thé/café en 2025 ?
  sql: SELECT SUM(l.quantite * l.prix_unitaire) AS ca FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id JOIN categories k ON k.id = p.categorie_id WHERE o.statut <> 'annulée' AND k.nom = 'Thé et café' AND o.date_commande LIKE '2025%'

- id: expresso_vendues
  question: Combien de machines expresso vendues l'année dernière ?
  sql: SELECT SUM(l.quantite) AS unites FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id WHERE o.statut <> 'annulée' AND p.nom = 'Machine à expresso' AND o.date_commande LIKE '2025%'

- id: clients_st_etienne
  question: On a combien de clients à St Etienne ?
  sql: SELECT COUNT(*) AS clients FROM clients WHERE ville = 'Saint-Étienne'

- id: taux_annulation
  question: Quel pourcentage des commandes finit annulé ?
  sql: SELECT 100.0 * SUM(statut = 'annulée') / COUNT(*) AS taux FROM commandes

- id: meilleur_rayon
  question: Quel rayon fait le plus de chiffre ?
  sql: SELECT k.nom FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id JOIN categories k ON k.id = p.categorie_id WHERE o.statut <> 'annulée' GROUP BY k.id ORDER BY SUM(l.quantite * l.prix_unitaire) DESC LIMIT 1

- id: top_produits_ca
  question: Le top 5 des produits en CA ?
  sql: SELECT p.nom FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id WHERE o.statut <> 'annulée' GROUP BY p.id ORDER BY SUM(l.quantite * l.prix_unitaire) DESC LIMIT 5

- id: inscrits_sans_commande
  question: Il y a combien d'inscrits qui n'ont jamais passé la moindre commande ?
  sql: SELECT COUNT(*) AS clients FROM clients WHERE id NOT IN (SELECT client_id FROM commandes)

- id: nouveaux_clients
  question: Combien de nouveaux clients l'an passé ?
  sql: SELECT COUNT(*) AS clients FROM clients WHERE date_inscription LIKE '2025%'

- id: effectif_depot
  question: Ils sont combien au depot ?
  sql: SELECT COUNT(*) AS effectif FROM employes WHERE service = 'dépôt'

- id: note_robot
  question: Le robot patissier, il est noté combien en moyenne ?
  sql: SELECT AVG(a.note) AS note FROM avis a JOIN produits p ON p.id = a.produit_id WHERE p.nom = 'Robot pâtissier'

- id: commandes_papeterie
  question: Combien de commandes livrées contenaient de la papeterie ?
  sql: SELECT COUNT(DISTINCT o.id) AS commandes FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id JOIN categories k ON k.id = p.categorie_id WHERE o.statut = 'livrée' AND k.nom = 'Papeterie'

- id: prix_secateur
  question: Il est à combien, le secateur ?
  sql: SELECT prix FROM produits WHERE nom = 'Sécateur'

- id: ca_par_mois
  question: Donne-moi les ventes en euros, mois par mois, sur 2025.
  sql: SELECT SUM(l.quantite * l.prix_unitaire) AS ca FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut <> 'annulée' AND o.date_commande LIKE '2025%' GROUP BY strftime('%m', o.date_commande)

- id: livraisons_lentes
  question: Combien de commandes ont mis plus d'une semaine à arriver ?
  sql: SELECT COUNT(*) AS commandes FROM commandes WHERE julianday(date_livraison) - julianday(date_commande) > 7

- id: prix_par_rayon
  question: Le prix moyen de nos articles, rayon par rayon ?
  sql: SELECT k.nom, AVG(p.prix) AS prix FROM produits p JOIN categories k ON k.id = p.categorie_id GROUP BY k.id
