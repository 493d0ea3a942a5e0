//! Sets up and tears down what a group of combinations runs on: the user's set-up command, the
//! disk layout, and the runners.

use iogauge_core::runner::{Plan, Runner, Sink};
use iogauge_core::{Error, Refusal};
use iogauge_remote::PodPurpose;
use iogauge_study::low_depth_warning;

use super::definition::{SweepDefinition, TargetGroup};
use super::spare_disks::SpareDisks;
use super::user_commands::{CommandRole, UserCommands};
use crate::runners::{create_pod_runner, create_runner};
use crate::session::Session;

/// The seed for the order of the groups in a plan. It is fixed, so that a dry run is repeatable.
const PLANNING_SEED: u64 = 0;

pub struct SweepSetup<'a> {
    session: &'a Session,
    sweep: &'a SweepDefinition<'a>,
    user_commands: UserCommands<'a>,
    /// `None` unless the sweep builds disk layouts.
    spare_disks: Option<SpareDisks>,
    /// The combination whose set-up has been started, and has not been torn down yet.
    active_combination: Option<usize>,
    /// The runners of the group that is set up now.
    pub runners: Vec<SharedRunner>,
}

pub struct SharedRunner {
    /// The indices of the combinations that use this runner.
    pub combinations: Vec<usize>,
    pub runner: Box<dyn Runner>,
}

/// A combination that cannot run on what was set up for it.
#[derive(Debug)]
pub struct RefusedCombination {
    pub index: usize,
    pub refusal: Refusal,
}

impl<'a> SweepSetup<'a> {
    /// If the sweep builds layouts, this locks the spare disks until the value is dropped.
    pub fn new(session: &'a Session, sweep: &'a SweepDefinition<'a>) -> Result<Self, Refusal> {
        let mut spare_disks = None;
        if sweep.builds_layouts() {
            let layouts = (0..sweep.matrix.combinations.len())
                .map(|index| sweep.layout_of(index))
                .collect::<Result<Vec<_>, _>>()?;
            for layout in &layouts {
                layout.check_tools()?;
            }
            spare_disks = Some(SpareDisks::claim(&sweep.request.targets, &sweep.request.consent)?);
        }
        Ok(SweepSetup {
            session,
            sweep,
            user_commands: UserCommands::new(sweep),
            spare_disks,
            active_combination: None,
            runners: Vec::new(),
        })
    }

    /// Plans the whole sweep, with every rule that can be applied before anything is set up.
    pub fn plan(&self) -> Result<Plan, Refusal> {
        let groups = self.sweep.matrix.setup_groups(PLANNING_SEED);
        let mut plan = if let Some(spare_disks) = &self.spare_disks {
            self.plan_on_spare_disks(spare_disks)?
        } else if self.sweep.experiment.setup.is_some() {
            let note =
                "The targets are checked only after each set-up command, which may create them.";
            Plan { notes: vec![note.to_owned()], ..self.plan_without_targets() }
        } else {
            self.plan_on_existing_targets(&groups.concat())?
        };
        plan.commands = self.describe_commands(&groups)?;
        if groups.len() > 1 {
            plan.notes.push(format!(
                "Each of the {} set-ups is built only once, so runs are interleaved only within a \
                 set-up. If the storage's speed drifts between set-ups, the confidence intervals \
                 do not show it.",
                groups.len()
            ));
        }
        Ok(plan)
    }

    fn plan_without_targets(&self) -> Plan {
        Plan { tests: self.sweep.matrix.tests().cloned().collect(), ..Plan::default() }
    }

    fn plan_on_existing_targets(&self, combinations: &[usize]) -> Result<Plan, Refusal> {
        let mut plan = Plan::default();
        for group in self.sweep.group_by_target(combinations, None) {
            let mut runner = self.create_runner(&group, PodPurpose::Check)?;
            let group_plan = runner.plan(&self.sweep.tests_of(&group.combinations))?;
            plan.buffer_bytes = plan.buffer_bytes.max(group_plan.buffer_bytes);
            plan.targets.extend(group_plan.targets);
            plan.tests.extend(group_plan.tests);
            plan.manifests.extend(group_plan.manifests);
            for note in group_plan.notes {
                if !plan.notes.contains(&note) {
                    plan.notes.push(note);
                }
            }
        }
        Ok(plan)
    }

    fn plan_on_spare_disks(&self, spare_disks: &SpareDisks) -> Result<Plan, Refusal> {
        let mut plan = self.plan_without_targets();
        plan.targets = spare_disks.planned_targets();
        plan.notes.push(format!("The first layout is {}.", self.sweep.layout_of(0)?.describe()));
        // One warning is enough. The search starts at the end, where the largest layouts usually are.
        for (index, combination) in self.sweep.matrix.combinations.iter().enumerate().rev() {
            let disk_count = self.sweep.layout_of(index)?.disk_count as u64;
            let warning =
                combination.tests.iter().find_map(|test| low_depth_warning(test, disk_count));
            if let Some(warning) = warning {
                plan.notes.push(format!("Warning: {warning}"));
                break;
            }
        }
        Ok(plan)
    }

    /// All the commands that would set up and tear down the groups.
    fn describe_commands(&self, groups: &[Vec<usize>]) -> Result<Vec<String>, Refusal> {
        let mut first_combinations: Vec<usize> = groups.iter().map(|group| group[0]).collect();
        first_combinations.sort_unstable();
        let mut commands = Vec::new();
        for combination in first_combinations {
            commands.extend(self.user_commands.describe(CommandRole::SetUp, combination));
            if let Some(spare_disks) = &self.spare_disks {
                commands
                    .extend(spare_disks.describe_commands(&self.sweep.layout_of(combination)?)?);
            }
            commands.extend(self.user_commands.describe(CommandRole::TearDown, combination));
        }
        Ok(commands)
    }

    /// Sets up one group, which must not be empty, and plans its runners. Returns the combinations
    /// that cannot run. After an error, `tear_down` undoes what was done.
    pub fn set_up(
        &mut self,
        combinations: &[usize],
        sink: &mut dyn Sink,
    ) -> Result<Vec<RefusedCombination>, Error> {
        let first_combination = combinations[0];
        self.active_combination = Some(first_combination);
        self.user_commands.run(CommandRole::SetUp, first_combination, sink)?;
        let mut built_layout = None;
        if let Some(spare_disks) = &mut self.spare_disks {
            built_layout =
                Some(spare_disks.build(&self.sweep.layout_of(first_combination)?, sink)?);
        }
        let mut refused = Vec::new();
        for group in self.sweep.group_by_target(combinations, built_layout.as_deref()) {
            refused.extend(self.add_runner(group));
        }
        Ok(refused)
    }

    /// Adds a runner for as many of the group's combinations as can run, and returns the others.
    fn add_runner(&mut self, group: TargetGroup) -> Vec<RefusedCombination> {
        match self.plan_runner(&group.combinations, &group) {
            Ok(shared) => {
                self.runners.push(shared);
                return Vec::new();
            }
            // Each further attempt would start pods again, and might wait as long for them.
            Err(refusal) if group.pods.is_some() => {
                let refuse = |&index| RefusedCombination { index, refusal: refusal.clone() };
                return group.combinations.iter().map(refuse).collect();
            }
            Err(_) => {}
        }
        // They cannot all run together, so each is planned alone to find out which are refused.
        let mut accepted = Vec::new();
        let mut refused = Vec::new();
        for &index in &group.combinations {
            match self.plan_runner(&[index], &group) {
                Ok(_) => accepted.push(index),
                Err(refusal) => refused.push(RefusedCombination { index, refusal }),
            }
        }
        if accepted.is_empty() {
            return refused;
        }
        match self.plan_runner(&accepted, &group) {
            Ok(shared) => self.runners.push(shared),
            Err(refusal) => {
                for index in accepted {
                    refused.push(RefusedCombination { index, refusal: refusal.clone() });
                }
            }
        }
        refused
    }

    fn create_runner(
        &self,
        group: &TargetGroup,
        purpose: PodPurpose,
    ) -> Result<Box<dyn Runner>, Refusal> {
        let request = self.sweep.request;
        let storage = group.storage.clone();
        match &group.pods {
            Some(pods) => create_pod_runner(self.session, request, pods, storage, purpose),
            None => create_runner(self.session, request, storage),
        }
    }

    fn plan_runner(
        &self,
        combinations: &[usize],
        group: &TargetGroup,
    ) -> Result<SharedRunner, Refusal> {
        let mut runner = self.create_runner(group, PodPurpose::Run)?;
        runner.plan(&self.sweep.tests_of(combinations))?;
        Ok(SharedRunner { combinations: combinations.to_vec(), runner })
    }

    /// Undoes as much as was set up. Every step is tried, even if an earlier one failed.
    pub fn tear_down(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        let mut files_removed = Ok(());
        for mut shared in self.runners.drain(..) {
            let removed = shared.runner.teardown(sink);
            files_removed = files_removed.and(removed);
        }
        let layout_removed = match &mut self.spare_disks {
            Some(spare_disks) => spare_disks.remove_layout(),
            None => Ok(()),
        };
        let command_succeeded = match self.active_combination.take() {
            Some(combination) => self.user_commands.run(CommandRole::TearDown, combination, sink),
            None => Ok(()),
        };
        // A layout that is left behind matters most, so its error is the one that is reported.
        layout_removed.and(command_succeeded).and(files_removed)
    }
}
