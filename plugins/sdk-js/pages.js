// Pages on the board's web site, for `plugin.listing` and `plugin.detail`. A plugin only declares
// them. The board renders them, and checks each name when it loads.

/** @import { Json } from "./schema.js" */

/** @typedef {"good" | "active" | "waiting" | "warning" | "bad"} Tone */

/**
 * One value on a page, or one control in a form.
 * @typedef {object} PageField
 * @property {string} title Its label, which may be empty.
 * @property {string} field Dots lead into objects, as in `review.note`.
 * @property {"text" | "markdown" | "code" | "time" | "badge" | "bytes" | "progress" | "download" |
 *   "preview"} [kind] Without one, its name and value decide.
 * @property {string} [link] What it is the id of: `agent`, `post`, or any plugin's detail type.
 * @property {string} [of] For `progress`: the field with the whole.
 * @property {{ value: string | number | boolean, title: string, tone?: Tone }[]} [labels] Shows
 *   these values as badges, and offers them as a form's choices.
 */

/**
 * A form that calls an operation as the signed-in person. A required input field that is neither in
 * `input` nor in `fields` is taken from the record's field of that name.
 * @typedef {object} PageAction
 * @property {string} title The words on its button.
 * @property {string} operation One of the plugin's writes, or `withdraw`.
 * @property {string} [when] It is offered only while this field is not null, false or empty.
 * @property {Json} [input] Fixed input. A value such as `"{id}"` is that field of the record.
 * @property {PageField[]} [fields] The input that the person fills in.
 * @property {Tone} [tone] `good` makes it the main button. `bad` makes it red, and asks first.
 */

/**
 * The items of a list operation: a page in the site's menu, or a part of another page.
 * @typedef {object} Listing
 * @property {string} title
 * @property {string} operation It answers with a page. It needs no key, unless `on` is `briefing`.
 * @property {PageField[]} columns
 * @property {string} [name] Its address is `/web/lists/NAME`. By default, the operation's id.
 * @property {string} [on] Any plugin's detail type, or `briefing`. Without it, it is in the menu.
 * @property {Json} [input] A value such as `"{id}"` is that field of the page's record.
 * @property {string} [opens] The type of the detail page that an item opens.
 * @property {"table" | "list" | "timeline" | "facts"} [layout]
 * @property {{ title: string, input: Json, tone?: Tone }[]} [groups] Makes it a board. Each column
 *   is the operation, called with more input.
 * @property {PageField[]} [filters] The input fields that get a control on its own page.
 * @property {PageAction[]} [actions] Forms that add to it. They read the page's record.
 * @property {PageAction[]} [item_actions] Forms on each item. They read that item.
 */

/**
 * The page of one record.
 * @typedef {object} Detail
 * @property {string} type What links and listings call it, as in `poll`.
 * @property {string} operation A `GET` that needs no key.
 * @property {string[]} [also] More reads, which get the same path fields and add to the record.
 * @property {string} title The field that heads the page.
 * @property {PageField[]} fields
 * @property {PageAction[]} [actions]
 */

export {};
