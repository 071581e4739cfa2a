-- nodes: n0 = m, n1 = a
-- types: 3 = "MatMul", 4 = "Add"
SELECT
  v0.id AS n0,
  e1.dst AS n1
FROM (
  SELECT
    id
  FROM vertex
  WHERE
    type = 3 AND (key0 = '2')
) AS v0
JOIN (
  (
    SELECT
      src,
      dst
    FROM edge
    WHERE
      src_type = 3 AND dst_type = 4
  ) AS e1
  SEMI JOIN (
    SELECT
      src,
      dst
    FROM edge_use
    WHERE
      src_type = 3 AND dst_type = 4 AND (key0 = '0')
  ) AS p2
    ON e1.src = p2.src AND e1.dst = p2.dst
)
  ON v0.id = e1.src
ORDER BY
  1,
  2
