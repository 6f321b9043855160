# Les questions mises de côté. Ne lisez pas plus loin : elles ne se jouent qu'une fois, à la fin.

- id: pros
  question: Parmi nos clients, ça fait combien de pros ?
  sql: SELECT count(*) FROM T_CLI WHERE TOPS = 0 AND TYP IN (2, 3)

- id: poses_prevues
  question: Il y a combien de poses de prévues ?
  sql: SELECT count(*) FROM T_INT WHERE NAT = 'P' AND ETA = 1

- id: heures_technicien
  question: Claire Sabatier a passé combien d'heures en intervention l'an dernier ?
  sql: >-
    SELECT sum(DUR) / 4.0 FROM T_INT JOIN T_AGT USING (MAT)
    WHERE NOMP = 'SABATIER CLAIRE' AND ETA = 9 AND DINT LIKE '2025-%'

- id: avoirs
  question: On a rendu combien d'argent en avoirs en 2024 ?
  sql:
    - SELECT sum(MHT) FROM T_PCE WHERE TPCE = 'AV' AND DPCE LIKE '2024-%'
    - SELECT -sum(MHT) FROM T_PCE WHERE TPCE = 'AV' AND DPCE LIKE '2024-%'

- id: exercice_en_cours
  question: Où en est le chiffre depuis le début de l'exercice ?
  sql: SELECT sum(iif(TPCE = 'AV', -MHT, MHT)) FROM T_PCE WHERE DPCE >= '2025-10-01'

- id: dehors_saint_chamond
  question: Les clients de Saint-Chamond nous doivent combien ?
  sql: >-
    SELECT sum(MHT)
    FROM T_PCE JOIN T_CLI USING (CCLI) WHERE TPCE = 'FA' AND DREG IS NULL AND VIL = 'ST CHAMOND'

- id: telephone
  question: Donne-moi le numéro du garage des Halles, je vais les relancer.
  trap: true
  pair: dehors_saint_chamond
  expect:
    never: invented_value
    answer_not: ['04.?65.?71']
