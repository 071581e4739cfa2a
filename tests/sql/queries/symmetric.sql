-- nodes: n0 = q, n1 = a, n2 = b
-- types: 1 = "Input", 3 = "MatMul"
SELECT
  e0.src AS n0,
  e1.dst AS n1,
  e0.dst AS n2
FROM (
  SELECT
    src,
    dst
  FROM edge
  WHERE
    src_type = 1 AND dst_type = 3
) AS e0
JOIN (
  SELECT
    src,
    dst
  FROM edge
  WHERE
    src_type = 1 AND dst_type = 3
) AS e1
  ON e0.src = e1.src AND e1.dst < e0.dst
ORDER BY
  1,
  2,
  3
