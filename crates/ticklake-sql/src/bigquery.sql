SELECT * FROM `market`.`trades` LIMIT 0
;
SELECT `ts`, `sym`, CAST(`price` AS FLOAT64), `volume`, `odd`, `settles`, TO_JSON_STRING(`a\`b`)
FROM `my-project`.`market`.`trades`
WHERE `ts` >= CAST(? AS TIMESTAMP) AND `ts` < CAST(? AS TIMESTAMP)
  AND `sym` IN (?, ?)
  AND (CAST(`sym` AS BYTES) < CAST(? AS BYTES) OR `sym` IS NULL OR `sym` = '')
  AND STARTS_WITH(`sym`, ?)
  AND (CAST(`price` AS FLOAT64) < ? OR CAST(`price` AS FLOAT64) IS NULL OR IS_NAN(CAST(`price` AS FLOAT64)))
  AND CAST(`odd` AS INTEGER) = ?
  AND `settles` >= CAST(? AS DATE)
ORDER BY `ts`, `seq`
-- 1: '1970-01-01T00:00:00.000001Z'
-- 2: '1970-01-02T00:00:00.000000Z'
-- 3: 'A'
-- 4: 'B'
-- 5: 'M'
-- 6: 'A'
-- 7: 5.0
-- 8: 1
-- 9: '1970-01-03'
;
SELECT DATE(`ts`), COUNT(*)
FROM `my-project`.`market`.`trades`
WHERE `ts` >= CAST(? AS DATETIME)
GROUP BY 1
ORDER BY 1
-- 1: '1970-01-02T00:00:00.000000'
;
SELECT CASE WHEN `ts` < 0 THEN DIV((`ts` + 1), 86400000000000) - 1 ELSE DIV(`ts`, 86400000000000) END, COUNT(*)
FROM `my-project`.`market`.`trades`
WHERE `ts` IS NOT NULL
GROUP BY 1
ORDER BY 1
;
