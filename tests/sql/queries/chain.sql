-- nodes: n0 = a, n1 = b, n2 = c
-- types: 4 = "Add", 5 = "Concat"
SELECT
  e0.src AS n0,
  e0.dst AS n1,
  e1.dst AS n2
FROM (
  SELECT
    src,
    dst
  FROM edge
) AS e0
JOIN (
  SELECT
    peer,
    src,
    dst
  FROM edge
  WHERE
    dst_type IN (4, 5)
) AS e1
  ON e0.dst = e1.src AND e1.peer <> e0.src
ORDER BY
  1,
  2,
  3
