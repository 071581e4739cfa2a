-- nodes: n0 = w, n1 = m, n2 = a, n3 = b
-- types: 2 = "Weight", 3 = "MatMul", 4 = "Add"
SELECT
  e1.src AS n0,
  e0.src AS n1,
  e0.dst AS n2,
  e0.peer AS n3
FROM (
  SELECT
    src,
    dst,
    peer
  FROM edge
  WHERE
    src_type = 3 AND dst_type = 4 AND peer_type = 2
) AS e0
JOIN (
  SELECT
    src,
    dst
  FROM edge
  WHERE
    src_type = 2 AND dst_type = 3
) AS e1
  ON e0.src = e1.dst AND e0.peer <> e1.src
ORDER BY
  1,
  2,
  3,
  4
