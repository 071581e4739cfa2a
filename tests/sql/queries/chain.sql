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
ANTI JOIN (
  SELECT
    src,
    dst
  FROM edge
  WHERE
    dst_type IN (4, 5) AND fan_in > 2
) AS x1
  ON e0.dst1 = x1.dst AND x1.src = e0.src
WHERE
  e0.peer1 <> e0.src
ORDER BY
  1,
  2,
  3
