//! YCSB's CoreWorkload: reads, updates, inserts, scans and read-modify-writes in a given mix.

mod choice;
mod keys;
mod lengths;
mod values;
mod zipf;

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

use self::choice::KeyChoice;
use self::keys::{Inserts, KeyNames};
use self::lengths::Lengths;
use self::zipf::Zipf;
use super::client::Random;
use super::field_names::field_names;
use super::settings::{MAX_COUNT, Records};
use super::{Client, Error, Fields, PropertySet, Result, Workload};

/// The tag of `dataintegrity`'s checks, which take the client's time and not the database's.
pub const VERIFY: &str = "VERIFY";

crate::__register_workload!("core", CoreWorkload);
crate::__register_workload!("site.ycsb.workloads.CoreWorkload", CoreWorkload);
crate::__register_workload!("com.yahoo.ycsb.workloads.CoreWorkload", CoreWorkload);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Insert,
    Read,
    Update,
    Scan,
    ReadModifyWrite,
}

/// Each operation, its property and that property's default.
const MIX: [(Operation, &str, f64); 5] = [
    (Operation::Insert, "insertproportion", 0.0),
    (Operation::Read, "readproportion", 0.95),
    (Operation::Update, "updateproportion", 0.05),
    (Operation::Scan, "scanproportion", 0.0),
    (Operation::ReadModifyWrite, "readmodifywriteproportion", 0.0),
];

struct CoreWorkload {
    mix: WeightedIndex<f64>,
    keys: KeyNames,
    choice: KeyChoice,
    inserts: Inserts,
    fields: Vec<String>,
    value_lengths: Lengths,
    scan_lengths: Lengths,
    read_all_fields: bool,
    write_all_fields: bool,
    /// The length of every value, if `dataintegrity` is on.
    checked_length: Option<usize>,
}

impl Workload for CoreWorkload {
    /// The ranks for `latest`, which change as records are inserted.
    type Worker = Zipf;

    fn init(properties: &PropertySet) -> Result<Self> {
        let weights = MIX.map(|(_, name, default)| properties.number(name, default, 0.0..=1e9));
        let weights = weights.into_iter().collect::<Result<Vec<_>>>()?;
        let mix = WeightedIndex::new(&weights).map_err(|_| {
            properties.invalid("readproportion", "above 0, since every other proportion is 0")
        })?;
        let (insert_weight, others) = (weights[0], &weights[1..]);
        let records = Records::read(properties)?;
        if records.own.is_empty() && others.iter().any(|&weight| weight > 0.0) {
            let name = if records.count == 0 { "recordcount" } else { "insertcount" };
            return Err(properties.invalid(name, "at least 1 unless the workload only inserts"));
        }
        let operations = properties.number("operationcount", 0, 0..=MAX_COUNT)?;
        let new_keys = (2.0 * operations as f64 * insert_weight) as u64;

        let fields = field_names(properties)?;
        let value_lengths = Lengths::of_values(properties, fields.len())?;
        let checked_length = match (properties.flag("dataintegrity", false)?, &value_lengths) {
            (false, _) => None,
            (true, &Lengths::Constant(length)) => Some(length as usize),
            (true, _) => {
                let allowed = "`constant` while `dataintegrity` is true";
                return Err(properties.invalid("fieldlengthdistribution", allowed));
            }
        };
        Ok(CoreWorkload {
            mix,
            keys: KeyNames::read(properties)?,
            choice: KeyChoice::read(properties, &records, new_keys)?,
            inserts: Inserts::starting_at(records.count),
            fields,
            value_lengths,
            scan_lengths: Lengths::of_scans(properties)?,
            read_all_fields: properties.flag("readallfields", true)?,
            write_all_fields: properties.flag("writeallfields", false)?,
            checked_length,
        })
    }

    fn init_worker(&self, _: usize) -> Result<Zipf> {
        Ok(Zipf::new(1))
    }

    async fn insert(&self, _: &mut Zipf, client: &mut Client, number: u64) -> Result {
        let key = self.keys.name(number);
        let fields = self.values(&key, &self.fields, &mut client.random);
        client.insert(key, fields).await
    }

    async fn transaction(&self, latest: &mut Zipf, client: &mut Client) -> Result {
        let (operation, ..) = MIX[client.random.sample(&self.mix)];
        // The fields are drawn before the key, which may take more draws on one side than on the
        // other.
        let read =
            (!self.read_all_fields).then(|| [self.any_field(&mut client.random)[0].as_str()]);
        let read = read.as_ref().map(|name| &name[..]);
        let written =
            if self.write_all_fields { &self.fields } else { self.any_field(&mut client.random) };
        let scan_length = self.scan_lengths.draw(&mut client.random);
        let mut key = |random: &mut Random| {
            self.keys.name(self.choice.choose(self.inserts.readable(), latest, random))
        };
        match operation {
            Operation::Insert => {
                let number = self.inserts.begin();
                let result = self.insert(latest, client, number).await;
                self.inserts.finish(number);
                result
            }
            Operation::Read => {
                let key = key(&mut client.random);
                let found = client.read(&key, read).await?;
                self.verify(client, &key, read, &found)
            }
            Operation::Update => {
                let key = key(&mut client.random);
                let values = self.values(&key, written, &mut client.random);
                client.update(key, values).await
            }
            Operation::Scan => {
                let key = key(&mut client.random);
                client.scan(key, scan_length, read).await.map(drop)
            }
            Operation::ReadModifyWrite => {
                let key = key(&mut client.random);
                let values = self.values(&key, written, &mut client.random);
                let span = client.start("READ-MODIFY-WRITE");
                let found = client.read(&key, read).await;
                let updated = client.update(&key, values).await;
                let found = client.finish(span, updated.and(found))?;
                self.verify(client, &key, read, &found)
            }
        }
    }
}

impl CoreWorkload {
    /// Draws one field's name, as a slice.
    fn any_field(&self, random: &mut Random) -> &[String] {
        std::slice::from_ref(&self.fields[random.random_range(0..self.fields.len())])
    }

    fn values(&self, key: &str, names: &[String], random: &mut Random) -> Fields {
        let mut value = |name| match self.checked_length {
            Some(length) => values::deterministic(key, name, length),
            None => values::random(self.value_lengths.draw(random), random),
        };
        names.iter().map(|name| (name.clone(), value(name))).collect()
    }

    fn verify(
        &self,
        client: &mut Client,
        key: &str,
        asked: Option<&[&str]>,
        found: &Fields,
    ) -> Result {
        let Some(length) = self.checked_length else { return Ok(()) };
        let span = client.start(VERIFY);
        let mut names = self
            .fields
            .iter()
            .filter(|name| asked.is_none_or(|asked| asked.contains(&name.as_str())));
        let wrong =
            names.find(|name| found.get(*name) != Some(&values::deterministic(key, name, length)));
        let error = wrong.map(|name| {
            Error::new(format!(
                "{name} of {key} is not what `dataintegrity` writes; was the table loaded without it?"
            ))
        });
        client.finish(span, error.map_or(Ok(()), Err))
    }
}
