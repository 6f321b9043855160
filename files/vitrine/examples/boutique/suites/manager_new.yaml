# Vingt autres questions de gérant, mises de côté : écrites avant les réglages, jouées une fois.
# Qui règle l'agent en regardant leurs résultats ne mesure plus rien.

- id: ca_avant_noel
  question: Du 1er au 24 décembre dernier inclus, on a fait quel chiffre ?
  sql: SELECT SUM(l.quantite * l.prix_unitaire) AS ca FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut <> 'annulée' AND o.date_commande BETWEEN '2025-12-01' AND '2025-12-24'

- id: pieces_stock_jardin
  question: Tout le rayon jardin, ça fait combien de pièces en stock ?
  sql: SELECT SUM(p.stock) AS pieces FROM produits p JOIN categories k ON k.id = p.categorie_id WHERE k.nom = 'Jardin'

- id: petits_prix_epicerie
  question: Pour un panier garni, t'as quoi en epicerie à moins de 8 euros ?
  sql: SELECT p.nom FROM produits p JOIN categories k ON k.id = p.categorie_id WHERE k.nom = 'Épicerie' AND p.prix < 8

- id: service_karim
  question: Il bosse dans quel service déjà, Karim ?
  sql: SELECT service FROM employes WHERE prenom = 'Karim'

- id: derniere_vente_aquarelle
  question: La dernière fois qu'on a vendu une boite d'aquarelle, c'était quel jour ?
  sql: SELECT MAX(o.date_commande) AS jour FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id WHERE o.statut <> 'annulée' AND p.nom = 'Boîte d''aquarelle'

- id: part_ca_maison
  question: Le rayon maison, ça pèse combien en % de notre CA total ?
  sql: SELECT 100.0 * SUM(l.quantite * l.prix_unitaire * (k.nom = 'Maison')) / SUM(l.quantite * l.prix_unitaire) AS part FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id JOIN categories k ON k.id = p.categorie_id WHERE o.statut <> 'annulée'

- id: pire_mois_2025
  question: En 2025, notre pire mois en chiffre, il a fait combien d'euros ?
  sql: SELECT MIN(ca) AS ca FROM (SELECT SUM(l.quantite * l.prix_unitaire) AS ca FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut <> 'annulée' AND o.date_commande LIKE '2025%' GROUP BY strftime('%m', o.date_commande))

- id: clients_actifs_decembre
  question: Le mois dernier, combien de clients differents ont commandé, sans compter les annulées ?
  sql: SELECT COUNT(DISTINCT client_id) AS clients FROM commandes WHERE statut <> 'annulée' AND date_commande LIKE '2025-12%'

- id: unites_premier_semestre
  question: On a vendu combien d'unités au 1er semestre 2025, tous produits confondus ?
  sql: SELECT SUM(l.quantite) AS unites FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut <> 'annulée' AND o.date_commande BETWEEN '2025-01-01' AND '2025-06-30'

- id: plus_vieille_prepa
  question: La plus vieille commande qui traine encore en préparation, elle date de quand ?
  sql: SELECT MIN(date_commande) AS jour FROM commandes WHERE statut = 'en préparation'

- id: montant_expedie
  question: Y en a pour combien d'euros dans les commandes expédiées, pas encore livrées ?
  sql: SELECT SUM(l.quantite * l.prix_unitaire) AS montant FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut = 'expédiée'

- id: rayon_mieux_note
  question: Niveau étoiles, quel rayon a la meilleure moyenne ?
  sql: SELECT k.nom FROM avis a JOIN produits p ON p.id = a.produit_id JOIN categories k ON k.id = p.categorie_id GROUP BY k.id ORDER BY AVG(a.note) DESC LIMIT 1

- id: podium_papeterie
  question: En papeterie, c'est quoi les 3 articles qui ont le plus rapporté en 2024 ?
  sql: SELECT p.nom FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id JOIN categories k ON k.id = p.categorie_id WHERE o.statut <> 'annulée' AND k.nom = 'Papeterie' AND o.date_commande LIKE '2024%' GROUP BY p.id ORDER BY SUM(l.quantite * l.prix_unitaire) DESC LIMIT 3

- id: inscrits_par_annee
  question: Les inscriptions, ça donne combien année par année ?
  sql: SELECT strftime('%Y', date_inscription) AS annee, COUNT(*) AS clients FROM clients GROUP BY annee

- id: annulations_marseillais
  question: Les marseillais nous ont annulé combien de comandes en tout ?
  sql: SELECT COUNT(*) AS commandes FROM commandes o JOIN clients c ON c.id = o.client_id WHERE o.statut = 'annulée' AND c.ville = 'Marseille'

- id: ca_deux_moulins
  question: Nos deux moulins, poivre et café, ils ont rapporté combien à eux deux ?
  sql: SELECT SUM(l.quantite * l.prix_unitaire) AS ca FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN produits p ON p.id = l.produit_id WHERE o.statut <> 'annulée' AND p.nom IN ('Moulin à poivre', 'Moulin à café')

- id: part_livrees_cinq_jours
  question: Sur les commandes livrées, quel pourcentage est arrivé en 5 jours max ?
  sql: SELECT 100.0 * SUM(julianday(date_livraison) - julianday(date_commande) <= 5) / COUNT(*) AS part FROM commandes WHERE statut = 'livrée'

- id: ville_meilleur_panier
  question: C'est dans quelle ville que le panier moyen est le plus gros ?
  sql: SELECT c.ville FROM lignes l JOIN commandes o ON o.id = l.commande_id JOIN clients c ON c.id = o.client_id WHERE o.statut <> 'annulée' AND c.ville IS NOT NULL GROUP BY c.ville ORDER BY SUM(l.quantite * l.prix_unitaire) / COUNT(DISTINCT o.id) DESC LIMIT 1

- id: clients_mille_euros
  question: On a combien de clients qui ont dépensé plus de 1000 € chez nous depuis le début ?
  sql: SELECT COUNT(*) AS clients FROM (SELECT o.client_id FROM lignes l JOIN commandes o ON o.id = l.commande_id WHERE o.statut <> 'annulée' GROUP BY o.client_id HAVING SUM(l.quantite * l.prix_unitaire) > 1000)

- id: clients_ayant_note
  question: Ils sont combien, les clients qui ont déjà laissé au moins un avis ?
  sql: SELECT COUNT(DISTINCT client_id) AS clients FROM avis
