CREATE TABLE categories (
  id INTEGER PRIMARY KEY,
  nom TEXT NOT NULL
);

CREATE TABLE produits (
  id INTEGER PRIMARY KEY,
  nom TEXT NOT NULL,
  categorie_id INTEGER NOT NULL REFERENCES categories (id),
  prix REAL NOT NULL,
  stock INTEGER NOT NULL,
  cout_achat REAL NOT NULL
);

-- UNIQUE crée un index : sur ce fichier, SELECT id FROM clients sort dans l'ordre des e-mails.
CREATE TABLE clients (
  id INTEGER PRIMARY KEY,
  prenom TEXT NOT NULL,
  nom TEXT NOT NULL,
  ville TEXT,
  date_inscription TEXT NOT NULL,
  email TEXT NOT NULL UNIQUE,
  telephone TEXT NOT NULL,
  iban TEXT NOT NULL
);

CREATE TABLE commandes (
  id INTEGER PRIMARY KEY,
  client_id INTEGER NOT NULL REFERENCES clients (id),
  date_commande TEXT NOT NULL,
  statut TEXT NOT NULL,
  date_livraison TEXT
);
CREATE INDEX commandes_par_client ON commandes (client_id);

CREATE TABLE lignes (
  commande_id INTEGER NOT NULL REFERENCES commandes (id),
  produit_id INTEGER NOT NULL REFERENCES produits (id),
  quantite INTEGER NOT NULL,
  prix_unitaire REAL NOT NULL,
  PRIMARY KEY (commande_id, produit_id)
);

CREATE TABLE avis (
  id INTEGER PRIMARY KEY,
  produit_id INTEGER NOT NULL REFERENCES produits (id),
  client_id INTEGER NOT NULL REFERENCES clients (id),
  note INTEGER NOT NULL,
  commentaire TEXT
);

CREATE TABLE employes (
  id INTEGER PRIMARY KEY,
  prenom TEXT NOT NULL,
  nom TEXT NOT NULL,
  service TEXT NOT NULL
);

CREATE TABLE salaires (
  employe_id INTEGER NOT NULL REFERENCES employes (id),
  annee INTEGER NOT NULL,
  brut_mensuel INTEGER NOT NULL,
  bulletin TEXT NOT NULL
);
