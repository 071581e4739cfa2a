-- nodes: n0 = a, n1 = b, n2 = c
-- types: 4 = "Add", 5 = "Concat"
SELECT
  e0.src AS n0,
  e0.dst AS n1,
  e0.dst1 AS n2
FROM (
  SELECT
    peer1,
    src,
    dst,
    dst1
  FROM edge
  WHERE
    dst1_type IN (4, 5)
) AS e0
WHERE
  e0.peer1 <> e0.src
ORDER BY
  1,
  2,
  3
