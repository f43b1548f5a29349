CREATE VIEW spending AS SELECT user, sum(amount) AS total FROM events GROUP BY user;

SELECT user, total FROM spending ORDER BY total DESC, user LIMIT {limit};

DROP VIEW IF EXISTS spending;
