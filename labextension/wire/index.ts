/**
 * Short names for the types of the REST API's replies.
 *
 * `npm run wire` generates `openapi.d.ts` from `tests/public/openapi.json`, which a Python test
 * keeps equal to what the server serves. Building and linting generate it first.
 *
 * These types belong to the server, so they are a package of their own that knows nothing of the
 * plugin, as `@jupyterlab/nbformat` is for JupyterLab's plugins.
 */

import type { IOutput } from '@jupyterlab/nbformat';
import type { components, operations } from './openapi';

type Schemas = components['schemas'];
type QueryOf<Id extends keyof operations> = NonNullable<operations[Id]['parameters']['query']>;
type BodyOf<Id extends 'execution_restore'> = NonNullable<
  operations[Id]['requestBody']
>['content']['application/json'];

/** The server's settings and limits. */
export type IInfo = Schemas['Info'];
/** The sandbox that a session's code runs in. */
export type IIsolation = Schemas['Isolation'];
/** A session: one kernel at a time, and the record of what ran in it. */
export type ISession = Schemas['Session'];
/** A run without its output, as lists show it. */
export type IStatus = Schemas['Status'];
/** A run that a search found, with its session's name. */
export type IFoundRun = Schemas['FoundRun'];
/** A run with its result, error and notices. */
export type IRun = Schemas['Run'];
/** A run's code and outputs. The OpenAPI document leaves the shape of an output to nbformat. */
export type IRunOutputs = Omit<Schemas['RunOutputs'], 'outputs'> & { outputs: IOutput[] };
/** A file that a run made. */
export type IAttachment = Schemas['Attachment'];
/** A range of lines from a run's full log. */
export type ILogPage = Schemas['LogPage'];
/** A variable in a session's kernel. */
export type IVariable = Schemas['Variable'];
/** A session's variables, as they were saved after one run. */
export type ICheckpoint = Schemas['Checkpoint'];
/** A variable that could not be saved or loaded, and why. */
export type IMissingVariable = Schemas['MissingVariable'];
/** What a restore or a fork brought back. */
export type IRestore = Schemas['Restore'];
/** A file that a run added, modified or deleted. */
export type IFileChange = Schemas['Change'];
/** What agents did to one cell of a person's notebook. */
export type ICellMark = Schemas['CellMark'];
/** Those of one notebook. */
export type ICellMarks = Schemas['CellMarks'];
/** Whether a tab may merge a notebook's newer file. */
export type IMergeability = Schemas['Mergeability'];
/** Which file a change is to. */
export type IChangedPath = Pick<IFileChange, 'root' | 'path'>;
/** A changed file, with its diff. */
export type IChangeDiff = Schemas['ChangeDiff'];
/** What an edit of a file did. */
export type IEditedFile = Schemas['EditedFile'];
/** What an agent has asked the person for, and their answer. */
export type IAccessRequest = Schemas['AccessRequest'];
/** One host, package or path of a request, with what it would allow. */
export type IAccessItem = Schemas['AccessItem'];
/** Access that is in force. */
export type IGrant = Schemas['Grant'];
/** A grant that has just been revoked. */
export type IRevocation = Schemas['Revocation'];
/** A token with which an agent can ask, but not answer. */
export type IAgentToken = Schemas['AgentToken'];
/** What one run wrote for its session's summary. */
export type ISummarySection = Schemas['SummarySection'];
/** One call that a run's code made to a tool. */
export type IToolCall = Schemas['ToolCall'];
/** A message between sessions, or between a session and the person. */
export type IMail = Schemas['Mail'];
/** The result of checking a session's record against its signatures. */
export type IVerification = Schemas['Verification'];
/** The progress or result of running a session's record again. */
export type IReplay = Schemas['Replay'];
/** Work that was handed to the server's own model, which writes, tests and fixes code. */
export type ITask = Schemas['Task'];
/** A message, an access request, or an ended job or task, that the person has not seen. */
export type IAttentionItem = Schemas['AttentionItem'];
/** A page of those items, and how many there are in all. */
export type IAttentionList = Schemas['AttentionList'];
/** The size of what is removed with a session's record. */
export type ISessionStorage = Schemas['SessionStorage'];
/** What kind of file a path is, and so how to show it. */
export type IFilePreview = Schemas['FilePreview'];
/** Some rows of a CSV or Parquet file. */
export type ITablePage = Schemas['TablePage'];
/** A file's path in the workspace, and its size. */
export type IFileEntry = Schemas['FileEntry'];
/** The body of an error reply. */
export type IErrorBody = Schemas['Refusal'];
/** The facts of some error replies, as fields. */
export type IRefusalDetails = Schemas['RefusalDetails'];

/** The fields of all paged replies. Each reply has `next_cursor` and one of the lists. */
export type IListFields = Schemas['AccessRequestList'] &
  Schemas['AgentTokenList'] &
  Schemas['ArtifactList'] &
  Omit<Schemas['ChangeList'], 'change_count'> &
  Schemas['CheckpointList'] &
  Omit<Schemas['FileList'], 'skipped_ignored' | 'hint'> &
  Schemas['GrantList'] &
  Schemas['JobList'] &
  Schemas['MailList'] &
  Schemas['RunList'] &
  Schemas['SessionList'] &
  Schemas['SessionSummary'] &
  Schemas['TaskList'] &
  Schemas['ToolCallList'] &
  Schemas['VariableList'];

/** The query that selects a range of a run's log. */
export type ILogRange = QueryOf<'execution_read_log'>;
/** The query that searches the runs of all sessions. */
export type IRunQuery = QueryOf<'find_runs'>;
/** Which saved state to restore or fork. It has at most one of a checkpoint and a run. */
export type IStateChoice = Omit<BodyOf<'execution_restore'>, 'by_person'>;

export type AccessKind = IAccessItem['kind'];
export type GrantScope = IGrant['scope'];
export type FileKind = IFilePreview['kind'];
export type SessionState = ISession['state'];
export type RunStatus = IStatus['status'];
export type Stream = NonNullable<ILogRange['stream']>;
export type ExportView = NonNullable<QueryOf<'get_notebook'>['view']>;
export type ExportFormat = NonNullable<QueryOf<'get_notebook'>['format']>;
