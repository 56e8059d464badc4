//! Works out which arms a run has, from its skills, `--arm` and `--vary`. No file is read here.

use skilltrial_domain::{Arm, ArmKey, BASELINE, Problem};

use crate::request::{
    options::RunOptions,
    setups::flags::{NamedArm, Settings, Variation, is_unset},
};

/// The most arms that `--arm` and `--vary` may come to.
const MAX_ARMS: usize = 128;

/// One arm, before its files are read.
#[derive(Clone, Debug, Default)]
pub(super) struct ArmRequest {
    pub id: String,
    /// The name of the arm that `--vary` made it from.
    pub base: String,
    /// The part of `id` that comes from `--vary`, with the slash before it.
    pub suffix: String,
    pub settings: Settings,
    /// For a skill that was named as an argument: that skill, read already.
    pub skills: Option<Arm>,
}

impl ArmRequest {
    fn named(name: &str) -> Self {
        Self {
            id: name.to_owned(),
            base: name.to_owned(),
            ..Self::default()
        }
    }

    /// The value of a key, unless it has none or that is the word for none.
    pub fn value(&self, key: ArmKey) -> Option<&str> {
        let value = self.settings.get(&key)?;
        (!is_unset(key, value)).then_some(value)
    }
}

/// `none`, an arm for each of `skills` and each `--arm`, all crossed with each `--vary`.
pub(super) fn arms_of(options: &RunOptions, skills: Vec<Arm>) -> Result<Vec<ArmRequest>, Problem> {
    let mut arms = vec![ArmRequest::named(BASELINE)];
    for arm in skills {
        let request = ArmRequest::named(&arm.id);
        arms.push(ArmRequest {
            skills: Some(arm),
            ..request
        });
    }
    for text in &options.arms {
        let NamedArm { name, settings } = NamedArm::parse(text)?;
        if arms.iter().any(|arm| arm.id.eq_ignore_ascii_case(&name)) {
            let cause = format!("two arms are both called `{name}`");
            return Err(Problem::new(cause, "give the --arm another name").about("arm"));
        }
        arms.push(ArmRequest {
            settings,
            ..ArmRequest::named(&name)
        });
    }
    check_count(arms.len())?;
    let has_only_none = arms.len() == 1;
    for text in &options.variations {
        arms = cross(arms, &Variation::parse(text)?)?;
    }
    for arm in &mut arms {
        arm.id = match arm.suffix.strip_prefix('/') {
            // `none` in every name would tell nothing apart.
            Some(labels) if has_only_none => labels.to_owned(),
            _ => format!("{}{}", arm.base, arm.suffix),
        };
    }
    Ok(arms)
}

fn cross(arms: Vec<ArmRequest>, variation: &Variation) -> Result<Vec<ArmRequest>, Problem> {
    let key = variation.key;
    check_count(arms.len() * variation.values.len())?;
    let labels = variation.labels();
    let mut crossed = Vec::new();
    for arm in arms {
        if arm.settings.contains_key(&key) || (key == ArmKey::Skills && arm.skills.is_some()) {
            let cause = format!(
                "--vary would replace the `{}` that the arm `{}` has already",
                key.name(),
                arm.base
            );
            let remedy = "put all the values of that key into one --vary";
            return Err(Problem::new(cause, remedy).about("vary"));
        }
        for (value, label) in variation.values.iter().zip(&labels) {
            let mut arm = arm.clone();
            arm.settings.insert(key, value.clone());
            arm.suffix += &format!("/{label}");
            crossed.push(arm);
        }
    }
    Ok(crossed)
}

fn check_count(count: usize) -> Result<(), Problem> {
    if count > MAX_ARMS {
        let remedy = format!("keep to {MAX_ARMS}, with fewer values of --vary or fewer skills");
        return Err(Problem::new(
            format!("the run would have {count} arms or more"),
            remedy,
        ));
    }
    Ok(())
}

impl RunOptions {
    /// Whether they give arms more than skills to differ in.
    pub(crate) fn has_arm_setups(&self) -> bool {
        !self.arms.is_empty() || !self.variations.is_empty() || self.placebo
    }

    /// The different values that `--arm` and `--vary` give a key. Flags that can't be read have none.
    pub(crate) fn values_of(&self, key: ArmKey) -> Vec<String> {
        let mut values = Vec::new();
        for arm in arms_of(self, Vec::new()).unwrap_or_default() {
            if let Some(value) = arm.value(key)
                && !values.iter().any(|known| known == value)
            {
                values.push(value.to_owned());
            }
        }
        values
    }

    /// The skills that they name, as arguments or in arms.
    #[doc(hidden)]
    pub fn all_skills(&self) -> Vec<String> {
        let mut of_arms = self.values_of(ArmKey::Skills);
        of_arms.retain(|skill| !self.skills.contains(skill));
        [self.skills.clone(), of_arms].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(arms: &[&str], variations: &[&str]) -> Result<Vec<String>, Problem> {
        let options = RunOptions {
            arms: arms.iter().map(ToString::to_string).collect(),
            variations: variations.iter().map(ToString::to_string).collect(),
            ..RunOptions::default()
        };
        let arms = arms_of(&options, Vec::new())?;
        Ok(arms.into_iter().map(|arm| arm.id).collect())
    }

    #[test]
    fn every_arm_is_crossed_with_every_value() {
        assert_eq!(
            ids(&["s:skills=./s"], &["model=a,b"]).unwrap(),
            ["none/a", "none/b", "s/a", "s/b"]
        );
        assert_eq!(
            ids(&[], &["model=a,b", "effort=low,high"]).unwrap(),
            ["a/low", "a/high", "b/low", "b/high"]
        );
    }

    #[test]
    fn a_key_is_set_once_and_the_arms_are_few_enough() {
        assert!(
            ids(&["x:model=c"], &["model=a,b"])
                .unwrap_err()
                .cause
                .contains("replace")
        );
        assert!(
            ids(&[], &["model=a,b", "model=c,d"])
                .unwrap_err()
                .cause
                .contains("replace")
        );
        let many = ["model=a,b,c,d,e,f", "effort=a,b,c,d,e,f", "mcp=a,b,c,d"];
        assert!(ids(&[], &many).unwrap_err().cause.contains("144 arms"));
    }
}
