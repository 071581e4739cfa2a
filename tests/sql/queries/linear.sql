-- nodes: n0 = w, n1 = m, n2 = a, n3 = b
-- types: 2 = "Weight", 3 = "MatMul", 4 = "Add"
SELECT
  e0.src AS n0,
  e0.dst AS n1,
  e0.dst1 AS n2,
  e0.peer1 AS n3
FROM (
  SELECT
    src,
    dst,
    dst1,
    peer1
  FROM edge
  WHERE
    src_type = 2 AND dst_type = 3 AND dst1_type = 4 AND peer1_type = 2
) AS e0
WHERE
  e0.peer1 <> e0.src
ORDER BY
  1,
  2,
  3,
  4
