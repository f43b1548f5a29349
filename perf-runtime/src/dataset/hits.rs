//! The columns of the `hits` tables: page views that a web analytics service recorded.
//!
//! Names, types and keys are those in ClickHouse's documentation of its anonymized web analytics
//! data. It gives no distributions, so the counts and shares here are estimates from what each
//! column means.

use std::ops::Range;

use itertools::Itertools;

use super::DataType;
use super::generator::{Column, Draw, ROW, Table, Values};
use crate::sql::literal;

pub struct Hits {
    pub database: Option<&'static str>,
    pub name: &'static str,
    /// The size of the real table, where ours stops growing.
    pub most_rows: u64,
    /// One `name type` a line.
    columns: &'static str,
    /// The Unix timestamps that its events span.
    period: Range<i64>,
}

const JULY_2013: Range<i64> = 1_372_636_800..1_375_315_200;
const A_WEEK_OF_MARCH_2014: Range<i64> = 1_395_014_400..1_395_619_200;
const COLUMNS_100M: &str = include_str!("hits_100m.txt");

pub const TABLES: [Hits; 3] = [
    Hits {
        database: None,
        name: "hits_100m_single",
        most_rows: u64::MAX,
        columns: COLUMNS_100M,
        period: JULY_2013,
    },
    Hits {
        database: None,
        name: "hits_10m_single",
        most_rows: 10_000_000,
        columns: COLUMNS_100M,
        period: JULY_2013,
    },
    Hits {
        database: Some("test"),
        name: "hits",
        most_rows: 8_873_898,
        columns: include_str!("hits_v1.txt"),
        period: A_WEEK_OF_MARCH_2014,
    },
];

const ENGINE: &str = "MergeTree PARTITION BY toYYYYMM(EventDate) \
    ORDER BY (CounterID, EventDate, intHash32(UserID)) SAMPLE BY intHash32(UserID)";

/// The service is Russian, and so is much of its text.
const WORDS: &str = "и в на купить онлайн новости фото видео смотреть погода цена москва авто игры \
    скачать бесплатно фильм работа карта поиск почта для как квартира отзывы магазин каталог \
    объявления продажа женская одежда рецепт музыка сериал россия главная страница форум Яндекс \
    Google the free online news video 2013 2014 - | &";
const PATHS: &str = "index search catalog news product page video photo forum user auto article \
    category item view tag blog games market maps images music realty job weather cart login";
const HOSTS: &str = "yandex.ru www.google.ru mail.ru www.google.com vk.com metrika.yandex.ru \
    news.yandex.ru www.youtube.com ru.wikipedia.org www.rambler.ru";

impl Hits {
    pub fn full_name(&self) -> String {
        self.database.iter().chain([&self.name]).join(".")
    }

    pub fn create(&self) -> String {
        let columns = self.columns.lines().join(", ");
        format!("CREATE TABLE {} ({columns}) ENGINE = {ENGINE}", self.full_name())
    }

    pub fn table(&self, rows: u64) -> Table {
        let rows = rows.min(self.most_rows);
        let columns = self.columns.lines().filter_map(|line| {
            let (name, data_type) = line.split_once(' ')?;
            let name = name.trim_matches('`');
            Some((name.to_owned(), self.column(name, data_type, rows)))
        });
        Table { name: self.full_name(), rows, seed: 0, columns: columns.collect() }
    }

    fn column(&self, name: &str, data_type: &str, rows: u64) -> Column {
        let parsed = DataType::of(data_type);
        if let ("Array", [element]) = (parsed.family, &parsed.arguments[..]) {
            // The arrays of one `Nested` column have the same length.
            let group = format!("length of {}", name.split('.').next().unwrap_or(name));
            let length = Column::new(&group, "UInt8", Values::Integers { from: 1, step: 1 }, 5);
            let empty =
                if name.ends_with("Categories") || name.ends_with("Interests") { 0.3 } else { 0.8 };
            let length = Box::new(Column { shares: vec![("0".into(), empty)], ..length });
            let element = Box::new(self.column(name, element, rows));
            return Column::new(name, data_type, Values::Array { length, element }, 1);
        }
        let (values, distinct, filled) = self.values(name, &parsed, rows);
        let distinct = distinct.max(1);
        let draw = match name {
            "WatchID" | "EventTime" => Draw::Ascending,
            // Only a few values of these are far more frequent than the rest.
            "UserID" | "ClientIP" | "HID" => Draw::Random { skew: 3 },
            _ => Draw::Random { skew: distinct.ilog2() },
        };
        let blank = if parsed.is_string() { "''" } else { "0" };
        let shares = Vec::from_iter((filled < 1.0).then(|| (blank.to_owned(), 1.0 - filled)));
        let column = Column::new(name, data_type, values, distinct);
        Column { draw, shares, depends_on: depends_on(name), ..column }
    }

    /// Returns a column's values, how many there are, and the share of rows that are not blank.
    fn values(&self, name: &str, data_type: &DataType, rows: u64) -> (Values, u64, f64) {
        let codes = |distinct, filled| (Values::Integers { from: 1, step: 1 }, distinct, filled);
        let flag = |filled| codes(1, filled);
        let sql = |sql: &str, distinct, filled| (Values::Sql(sql.to_owned()), distinct, filled);
        let derived = |from: &str| sql(from, 1, 1.0);
        let hashes = |distinct, filled| {
            (Values::Hashes { bits: data_type.integer_bits().unwrap_or(64) }, distinct, filled)
        };
        let list = |words: &str, filled| {
            let values = words.split(',').map(literal).collect_vec();
            let distinct = values.len() as u64;
            (Values::List(values), distinct, filled)
        };
        match name {
            // None is small, since a query may divide by it.
            "WatchID" => {
                sql("bitOr(bitShiftRight(intHash64({}), 1), 0x4000000000000000)", rows, 1.0)
            }
            "HID" => hashes(rows, 1.0),
            "UserID" | "ClientIP" | "RemoteIP" => hashes(rows / 3, 1.0),
            "FUniqID" => hashes(rows * 100, 0.9),
            "YCLID" | "CLID" | "WindowName" | "OpenerName" => hashes(rows / 100, 0.02),
            "EventTime" => {
                (Values::Times { from: self.period.start, to: self.period.end }, rows, 1.0)
            }
            "EventDate" | "UTCEventTime" => derived("toTimeZone(EventTime, 'UTC')"),
            "ClientEventTime" | "LocalEventTime" => sql("EventTime + {}", 40_000, 1.0),
            "ClientIP6" => derived("sipHash128(ClientIP)"),
            "RemoteIP6" => derived("sipHash128(RemoteIP)"),
            "IslandID" => sql("sipHash128({})", 10, 1.0),
            "CounterID" | "RegionID" | "IPNetworkID" => codes(8_000, 1.0),

            "URL" => sql(&url("CounterID"), rows / 10, 0.999),
            "Referer" => sql(&url("bitShiftRight(intHash32({}) % 8000, {} % 13)"), rows / 2, 0.8),
            "OriginalURL" | "ShareURL" | "SocialSourcePage" => {
                sql(&url("CounterID"), rows / 10, 0.05)
            }
            "URLDomain" => derived("domainWithoutWWW(URL)"),
            "RefererDomain" => derived("domainWithoutWWW(Referer)"),
            "URLHash" => derived("cityHash64(URL)"),
            "RefererHash" => derived("cityHash64(Referer)"),
            "Title" => sql(&phrase(3, 10), rows * 100, 0.85),
            "SearchPhrase" => sql(&phrase(1, 6), rows / 2, 0.13),
            "ShareTitle" | "UTMTerm" => sql(&phrase(1, 4), rows / 100, 0.01),
            "Params" => sql(r#"concat('{"page":', toString({}), '}')"#, rows / 100, 0.03),

            "GoodEvent" | "CounterClass" => flag(1.0),
            "CookieEnable" | "JavascriptEnable" => flag(0.99),
            "JavaEnable" => flag(0.7),
            "IsNotBounce" | "DontCountHits" | "Refresh" | "IsMobile" | "IsLink" => flag(0.1),
            "IsDownload" | "IsArtifical" | "IsOldCounter" | "IsEvent" | "IsParameter" => flag(0.02),
            "IsRobot" | "WithHash" | "HasGCLID" | "RequestTry" => flag(0.02),
            "OS" | "UserAgent" | "UserAgentMajor" | "HistoryLength" | "RequestNum" => {
                codes(80, 1.0)
            }
            "SearchEngineID" => codes(90, 0.13),
            "AdvEngineID" | "SocialSourceNetworkID" | "RedirectCount" => codes(18, 0.01),
            "MobilePhone" | "Robotness" => codes(40, 0.07),
            "Sex" => codes(2, 0.7),
            "Income" => codes(3, 0.7),
            "Age" => list("31,22,55,50,16", 0.7),
            "TraficSourceID" => list("-1,0,3,1,2,5,4,6,7,8", 1.0),
            "ResolutionWidth" => list("1366,1280,1920,1024,1600,1440,1680,768,320,360", 0.99),
            "ResolutionHeight" => list("768,1024,1080,800,900,1050,600,480,640", 0.99),
            "ResolutionDepth" => list("24,32,16", 0.99),
            "WindowClientWidth" | "WindowClientHeight" => sql("1300 - {}", 1_000, 0.95),
            "ClientTimeZone" => list("240,180,360,120,420,480,-300", 0.95),
            "HTTPError" => list("404,500,403,503", 0.001),
            "MobilePhoneModel" => list("iPad,iPhone,GT-I9300,iPod,GT-P5100,Lumia 920,One X", 0.06),
            "PageCharset" => list("utf-8,windows-1251,koi8-r", 0.99),
            "BrowserLanguage" => list("ru,en,uk,tr,de", 0.99),
            "BrowserCountry" => list("RU,US,UA,TR,BY", 0.7),
            "ParamCurrency" => list("RUB,USD,EUR", 0.01),
            "HitColor" => list("5,D,E,F", 1.0),
            "FlashMinor2" | "UserAgentMinor" => sql("toString({})", 100, 0.8),
            _ if name.ends_with("Timing") => codes(5_000, 0.3),
            _ if name.starts_with("Param") && !data_type.is_string() => codes(1_000, 0.01),
            _ if name.starts_with("ParsedParams.Key") => sql(&phrase(1, 2), 1_000, 0.6),
            // Campaign tags, order numbers and social actions.
            _ if data_type.is_string() => {
                sql(&format!("concat({}, toString({{}}))", pick(PATHS, "{}")), 1_000, 0.02)
            }
            // Versions of plug-ins, categories, regions and interests.
            _ if data_type.family == "UInt8" => codes(12, 0.7),
            _ => codes(4_000, 0.8),
        }
    }
}

/// What decides a column, if not the row alone. A visit is four rows.
fn depends_on(name: &str) -> Option<String> {
    const OF_A_USER: [&str; 19] = [
        "Age",
        "Browser",
        "ClientIP",
        "ClientTimeZone",
        "Cookie",
        "FUniqID",
        "Flash",
        "IPNetworkID",
        "Income",
        "Interests",
        "Java",
        "Net",
        "OS",
        "RegionID",
        "RemoteIP",
        "Resolution",
        "Sex",
        "Silverlight",
        "UserAgent",
    ];
    match name {
        "UserID" | "CounterID" => Some(format!("intDiv({ROW}, 4)")),
        "Title" | "URLCategoryID" | "URLRegionID" => Some("URL".into()),
        "RefererCategoryID" | "RefererRegionID" => Some("Referer".into()),
        _ if name.contains("Mobile") || OF_A_USER.iter().any(|start| name.starts_with(start)) => {
            Some("UserID".into())
        }
        _ => None,
    }
}

/// The SQL that picks one of the words by a number.
fn pick(words: &str, number: &str) -> String {
    let words = words.split_whitespace().map(literal).collect_vec();
    format!("[{}][{number} % {} + 1]", words.join(", "), words.len())
}

fn phrase(least: u32, most: u32) -> String {
    let word = pick(WORDS, "cityHash64({}, i)");
    let count = format!("{least} + intHash32({{}}) % {}", most - least + 1);
    format!("arrayStringConcat(arrayMap(i -> {word}, range({count})), ' ')")
}

/// The address of a page on the site with the given number.
fn url(site: &str) -> String {
    let scheme = format!("if({site} % 7 = 3, 'https://', 'http://')");
    let zone = pick(".ru .ru .com .ru .ua .net .com.tr .org", site);
    let other = format!(
        "concat(if({site} % 3 = 0, 'www.', ''), {}, toString({site}), {zone})",
        pick(PATHS, site)
    );
    let host = format!("if({site} < 20, {}, {other})", pick(HOSTS, site));
    let (folder, page) = (pick(PATHS, "intHash32({})"), pick(PATHS, "intHash64({})"));
    let text = format!(
        "concat('?text=', encodeURLComponent({}), '&page=', toString({{}} % 50))",
        pick(WORDS, "{}")
    );
    let end = format!(
        "multiIf({{}} % 5 < 2, {text}, {{}} % 5 = 2, '.html', {{}} % 20 = 3, '#top', \
         concat('/?id=', lower(hex(intHash64({{}})))))"
    );
    format!("concat({scheme}, {host}, '/', {folder}, '/', toString({{}}), '/', {page}, {end})")
}
